#pragma once

#include <string>
#include <string_view>

namespace coord::runners {

/// Whether a regular expression in CMake's dialect is found in the text. A `.` matches a line break, and `^`
/// only the start. As in CTest, an expression that is malformed matches nothing.
bool cmake_regex_finds(std::string_view expression, const std::string& text);

}  // namespace coord::runners
