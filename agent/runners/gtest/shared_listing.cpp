#include "agent/runners/gtest/shared_listing.hpp"

#include <algorithm>

namespace coord::runners {

Captured SharedListing::replay(const ChildOptions& options) const {
  constexpr std::string_view flag = "--gtest_output=json:";
  // The last is coord's own, and any before it the user's.
  const auto asked = std::find_if(options.command.rbegin(), options.command.rend(),
                                  [&](const std::string& word) { return word.starts_with(flag); });
  if (const auto saved = try_read_file(report); saved && asked != options.command.rend())
    write_file(asked->substr(flag.size()), *saved);
  return {.status = ExitStatus{}, .out = try_read_file(printed).value_or("")};
}

}  // namespace coord::runners
