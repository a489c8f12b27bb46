#include "coordinator/suite/config/patterns.hpp"

#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/base/glob.hpp"
#include "common/model/expression.hpp"

namespace coord::suite {
namespace {

bool path_matches(const std::string& glob, std::string_view file) {
  if (file.starts_with(glob) && (file.size() == glob.size() || file[glob.size()] == '/')) return true;
  if (file.ends_with(".py") && file.substr(0, file.size() - 3) == glob) return true;
  const auto wildcard = glob.find_first_of("*?[");
  if (wildcard == std::string::npos || !file.starts_with(std::string_view(glob).substr(0, wildcard)))
    return false;
  return glob_matches(glob, file) ||
         (file.ends_with(".py") && glob_matches(glob, file.substr(0, file.size() - 3)));
}

/// GoogleTest's "Sizes/Sort.Keys/1" has slashes too. A path fits a file, or at least starts in the folder of
/// one and has a test after it.
bool is_among(const Strings& files, const std::string& path, bool has_test) {
  const std::string wanted = has_test ? path.substr(0, path.find('/')) + "/*" : path;
  const std::string start = wanted.substr(0, wanted.find('*'));
  for (auto file = std::ranges::lower_bound(files, start); file != files.end() && file->starts_with(start);
       ++file) {
    if (wildcard_matches(wanted, *file)) return true;
  }
  return false;
}

Strings group_members(const Value& table, const Value& group) {
  Strings members;
  std::set<const Value*> seen{&group};
  for (std::vector<const Value*> open{&group}; !open.empty();) {
    const Value& current = *open.back();
    open.pop_back();
    for (const std::string& text : current.texts()) {
      if (!text.starts_with('@')) {
        members.push_back(text);
      } else if (const Value* inner = table.find(text.substr(1))) {
        if (seen.insert(inner).second) open.push_back(inner);
      } else {
        Strings names;
        for (const Value& other : table.members()) names.push_back(other.key);
        refuse_unknown(current.origin, "group", text.substr(1), names);
      }
    }
  }
  return members;
}

}  // namespace

Groups read_groups(const Value& table) {
  Groups groups;
  for (const Value& group : table.members()) groups[group.key] = group_members(table, group);
  return groups;
}

std::string_view plain_path(std::string_view path) {
  while (path.starts_with("./")) path.remove_prefix(2);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

FilePattern::FilePattern(std::string text, std::string origin, const Groups& groups)
    : text_(std::move(text)), origin_(std::move(origin)) {
  if (!text_.starts_with('@')) {
    add(text_);
  } else if (const auto group = groups.find(text_.substr(1)); group != groups.end()) {
    for (const std::string& member : group->second) add(member);
  } else {
    Strings known;
    for (const auto& [name, members] : groups) known.push_back(name);
    refuse_unknown(origin_, "group", text_.substr(1), known);
  }
}

void FilePattern::add(std::string_view text) {
  // A file's own name may hold an @, so both readings stay.
  choices_.push_back({std::string(plain_path(text))});
  if (const auto at = text.rfind('@'); at != std::string_view::npos) {
    choices_.push_back({std::string(plain_path(text.substr(0, at))), std::string(text.substr(at + 1))});
  }
}

bool FilePattern::any_choice(std::string_view file,
                             const std::function<bool(const std::string&)>& takes_variant) const {
  return std::ranges::any_of(choices_, [&](const Choice& choice) {
    return (!choice.variant || takes_variant(*choice.variant)) && path_matches(choice.glob, file);
  });
}

bool FilePattern::covers(std::string_view file) const {
  return any_choice(file, [](const std::string&) { return false; });
}

bool FilePattern::covers(std::string_view file, std::string_view variant) const {
  return any_choice(file, [&](const std::string& pattern) { return wildcard_matches(pattern, variant); });
}

bool FilePattern::names(std::string_view file) const {
  return any_choice(file, [](const std::string&) { return true; });
}

FilePatterns read_file_patterns(const Value& value, const Groups& groups) {
  FilePatterns patterns;
  for (const Value* item : value.items()) patterns.emplace_back(item->text(), item->origin, groups);
  return patterns;
}

TestPattern::TestPattern(std::string text, const Strings& files) : text_(std::move(text)) {
  if (text_.starts_with("./")) text_.erase(0, 2);
  const std::string head = text_.substr(0, text_.find("::"));
  const std::string before_parameters = head.substr(0, head.find('['));
  if (head.ends_with(".py") || std::ranges::binary_search(files, head) ||
      (contains(before_parameters, "/") && is_among(files, head, head != text_))) {
    file_ = head;
  }
}

std::optional<std::string> TestPattern::only_file() const {
  return file_ && !contains(*file_, "*") ? file_ : std::nullopt;
}

bool TestPattern::concerns(std::string_view file) const { return !file_ || wildcard_matches(*file_, file); }

Strings TestPattern::patterns() const {
  if (file_ || text_.starts_with("*::")) return {text_};
  // In "test_n*::TestNN" the first part may be a file, and in "Test*::test_add" a class.
  const auto separator = text_.find("::");
  if (separator != std::string::npos && text_.find('*') < separator) return {text_, "*::" + text_};
  return {"*::" + text_};
}

TestFilter read_expressions(const Value& table) {
  const auto read = [&](std::string_view key) {
    const Value* value = table.find(key);
    if (value == nullptr) return std::string();
    if (trim(value->text()).empty()) value->refuse("an expression");
    check_expression(value->text(), value->origin);
    return value->text();
  };
  return {.k = read("k"), .m = read("m")};
}

void check_expression(std::string_view expression, std::string_view origin) {
  if (!is_expression(expression)) {
    throw Error("{}: '{}' is not an expression. Join words with and, or, not and parentheses", origin,
                expression);
  }
}

}  // namespace coord::suite
