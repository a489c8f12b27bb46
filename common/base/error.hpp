#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace coord {

enum class ExitCode {
  success = 0,
  tests_failed = 1,
  bad_usage = 2,
  incomplete = 3,
  nothing_selected = 5,
  interrupted = 130,
  terminated = 143,
};

/// A failure to tell the user about, in one line: what, why, and the way forward.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)) {}
};

/// The text for the current `errno`.
std::string errno_text();

/// Aborts on a broken invariant, in release builds too: a wrong report is worse than none.
void ensure(bool holds, std::string_view invariant);

}  // namespace coord
