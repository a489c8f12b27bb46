#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/launch.hpp"
#include "coordinator/suite/config/value.hpp"

namespace coord::suite {

/// Each group's patterns, with no `@group` left among them.
using Groups = std::map<std::string, Strings>;

Groups read_groups(const Value& table);

/// Drops a leading "./" and a trailing "/".
std::string_view plain_path(std::string_view path);

/// A glob, a folder, a file with or without `.py`, any of those with `@variant`, or `@group`.
class FilePattern {
 public:
  /// Throws an `Error` for an unknown group.
  FilePattern(std::string text, std::string origin, const Groups& groups);

  const std::string& text() const { return text_; }
  const std::string& origin() const { return origin_; }

  /// Whether it covers the file under every variant.
  bool covers(std::string_view file) const;
  bool covers(std::string_view file, std::string_view variant) const;
  /// Whether it covers the file under some variant, existing or not.
  bool names(std::string_view file) const;

 private:
  struct Choice {
    std::string glob;
    std::optional<std::string> variant;
  };

  void add(std::string_view text);
  bool any_choice(std::string_view file, const std::function<bool(const std::string&)>& takes_variant) const;

  std::string text_;
  std::string origin_;
  std::vector<Choice> choices_;
};

using FilePatterns = std::vector<FilePattern>;

FilePatterns read_file_patterns(const Value& value, const Groups& groups);

/// An entry of `tests`: an id that starts with its file, or the end of one, such as a test's name.
class TestPattern {
 public:
  /// `files` are the suite's, in order: they tell a program's name from a class's.
  TestPattern(std::string text, const Strings& files);

  const std::string& text() const { return text_; }
  /// The one file that it can concern, if it names that without a wildcard.
  std::optional<std::string> only_file() const;
  bool concerns(std::string_view file) const;
  /// For `TestFilter::patterns`.
  Strings patterns() const;

 private:
  std::string text_;
  std::optional<std::string> file_;
};

/// Reads `k` and `m` from a rule or a skip.
TestFilter read_expressions(const Value& table);

/// Throws an `Error` if pytest could not read this `-k` or `-m` expression.
void check_expression(std::string_view expression, std::string_view origin);

}  // namespace coord::suite
