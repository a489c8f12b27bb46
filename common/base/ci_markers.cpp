#include "common/base/ci_markers.hpp"

#include "common/base/text.hpp"

namespace coord {

std::string without_ci_markers(std::string_view text, std::string_view wedge) {
  constexpr std::string_view longest = "teamcity[";
  std::string result;
  for (auto at = text.find("##"); at != std::string_view::npos; at = text.find("##")) {
    const std::string next = to_lower(text.substr(at + 2, longest.size()));
    const bool is_marker = next.starts_with('[') || next.starts_with("vso[") || next == longest;
    const std::size_t passed = at + (is_marker ? 2 : 1);
    result.append(text.substr(0, passed)).append(is_marker ? wedge : "");
    text.remove_prefix(passed);
  }
  return result.append(text);
}

}  // namespace coord
