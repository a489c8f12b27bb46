#include "common/tree/ignore.hpp"

#include "common/base/glob.hpp"
#include "common/base/text.hpp"

namespace coord::tree {
namespace {

std::string_view without_trailing_spaces(std::string_view line) {
  while (line.ends_with(' ') && !line.ends_with("\\ ")) line.remove_suffix(1);
  return line;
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
  if (fs::is_regular_file(fs::symlink_status(file, error)))
    add(without_byte_order_mark(read_file(file)), base);  // To git, names are bytes.
}

bool IgnoreRules::ignores(std::string_view path, EntryKind kind) const {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (std::size_t i = rules_.size(); i-- > 0;) {
    const Rule& rule = rules_[i];
    if (!path.starts_with(rule.base) || (rule.folders_only && kind != EntryKind::folder)) continue;
    if (glob_matches(rule.pattern, rule.anchored ? path.substr(rule.base.size()) : name))
      return !rule.negated;
  }
  return false;
}

}  // namespace coord::tree
