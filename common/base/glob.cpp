#include "common/base/glob.hpp"

#include <optional>
#include <string>
#include <tuple>

#include <fnmatch.h>

namespace coord {
namespace {

std::string_view pop_name(std::string_view& path) {
  const auto slash = path.find('/');
  const auto name = path.substr(0, slash);
  path.remove_prefix(slash == std::string_view::npos ? path.size() : slash + 1);
  return name;
}

bool name_matches(std::string_view pattern, std::string_view name) {
  if (pattern == name) return true;
  return pattern.find_first_of("*?[\\") != std::string_view::npos &&
         ::fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view path) {
  // What follows the latest `**`, in both. Only that one ever has to take more names.
  std::optional<std::pair<std::string_view, std::string_view>> after_stars;
  while (!path.empty()) {
    const bool has_name = !pattern.empty();
    const auto name = pop_name(pattern);
    if (name == "**") {
      if (pattern.empty()) return true;
      after_stars = {pattern, path};
    } else if (!has_name || !name_matches(name, pop_name(path))) {
      if (!after_stars) return false;
      pop_name(after_stars->second);
      std::tie(pattern, path) = *after_stars;
    }
  }
  return pattern.empty();
}

bool wildcard_matches(std::string_view pattern, std::string_view text) {
  auto star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  while ((star = pattern.find('*')) != std::string_view::npos) {
    const auto found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
    pattern.remove_prefix(star + 1);
  }
  return text.ends_with(pattern);
}

}  // namespace coord
