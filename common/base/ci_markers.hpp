#pragma once

#include <string>
#include <string_view>

namespace coord {

/// CI services obey "##[", "##vso[" and "##teamcity[" anywhere in a line. Puts `wedge` after each such "##".
std::string without_ci_markers(std::string_view text, std::string_view wedge = " ");

}  // namespace coord
