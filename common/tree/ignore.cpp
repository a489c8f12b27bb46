#include "common/tree/ignore.hpp"

#include <fnmatch.h>

#include "common/base/text.hpp"

namespace coord::tree {
namespace {

std::string_view without_trailing_spaces(std::string_view line) {
  while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
  return line;
}

bool name_fits(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

/// Unlike `glob_matches`, this knows git's backslashes, and takes polynomial time for any number of `**`.
bool path_fits(std::string_view pattern, std::string_view path) {
  const Strings parts = split(pattern, '/');
  const Strings names = split(path, '/');
  // fits[n]: whether the parts so far match the first n names.
  std::vector<bool> fits(names.size() + 1);
  fits[0] = true;
  for (const std::string& part : parts) {
    const bool any_depth = part == "**";
    const bool may_be_empty = any_depth && &part != &parts.back();
    std::vector<bool> next(fits.size());
    next[0] = may_be_empty && fits[0];
    for (std::size_t n = 1; n < fits.size(); ++n) {
      next[n] = any_depth ? fits[n - 1] || next[n - 1] || (may_be_empty && fits[n])
                          : fits[n - 1] && name_fits(part, names[n - 1]);
    }
    fits = std::move(next);
  }
  return fits.back();
}

}  // namespace

void IgnoreRules::add(std::string_view text, const std::string& base) {
  for (const std::string& line : split_lines(text)) {
    std::string_view pattern = without_trailing_spaces(line);
    if (pattern.starts_with('#')) continue;
    Rule rule{.base = base, .negated = pattern.starts_with('!'), .folders_only = pattern.ends_with('/')};
    if (rule.negated) pattern.remove_prefix(1);
    if (rule.folders_only) pattern.remove_suffix(1);
    rule.anchored = contains(pattern, "/");
    if (pattern.starts_with('/')) pattern.remove_prefix(1);
    rule.pattern = pattern;
    if (!pattern.empty()) rules_.push_back(std::move(rule));
  }
}

void IgnoreRules::add_file(const fs::path& file, const std::string& base) {
  std::error_code error;
  if (fs::is_regular_file(fs::symlink_status(file, error))) add(read_text(file), base);
}

bool IgnoreRules::ignores(std::string_view path, EntryKind kind) const {
  const std::string name(path.substr(path.rfind('/') + 1));
  for (std::size_t i = rules_.size(); i-- > 0;) {
    const Rule& rule = rules_[i];
    if (!path.starts_with(rule.base) || (rule.folders_only && kind != EntryKind::folder)) continue;
    if (rule.anchored ? path_fits(rule.pattern, path.substr(rule.base.size()))
                      : name_fits(rule.pattern, name)) {
      return !rule.negated;
    }
  }
  return false;
}

}  // namespace coord::tree
