#include "common/model/test.hpp"

#include <array>

#include "common/base/text.hpp"

namespace coord {

TestCase file_case(std::string_view file) {
  const bool is_module = file.ends_with(".py");
  return {.id = std::string(file),
          .name = is_module ? replace_all(file.substr(0, file.size() - 3), "/", ".") : std::string(file)};
}

std::string_view name_of(Outcome outcome) {
  constexpr std::array<std::string_view, 6> names{"passed",  "skipped", "xfailed",
                                                  "xpassed", "failed",  "error"};
  return names.at(static_cast<std::size_t>(outcome));
}

}  // namespace coord
