#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "coordinator/suite/config/patterns.hpp"

namespace coord::suite {

/// A test that a `[[skip]]` names, in `tests` or in its list.
struct SkippedTest {
  enum class Form {
    pattern,
    id,   ///< A `*` in it is part of a parameter.
    key,  ///< "test_name (__main__.Class)"
  };

  std::string text;
  std::string origin;
  Form form = Form::pattern;
  Strings platforms;  ///< None means everywhere.
  std::string note;   ///< Such as the address of an issue.
};

enum class SkipKind { skip, quarantine };
constexpr std::string_view name_of(SkipKind kind) { return kind == SkipKind::skip ? "skip" : "quarantine"; }

/// A `[[skip]]` or a `[[quarantine]]`.
struct SkipRule {
  SkipKind kind = SkipKind::skip;
  std::string name;
  std::string origin;
  std::string reason;
  std::optional<FilePatterns> files;
  std::optional<std::vector<SkippedTest>> tests;
  TestFilter expressions;
  Condition when;
  std::optional<std::string> from;
  std::string from_origin;
  /// Where each of the list's platforms is; nothing for one that is nowhere.
  std::map<std::string, std::optional<Condition>> platforms;
};

SkipRule read_skip_rule(const Value& table, SkipKind kind, const Groups& groups, const Strings& checks);

/// Adds the tests of the rule's `from`, if it has one.
void load_skip_list(SkipRule& rule, const fs::path& base);

/// Reads lines of ids, a JSON list of them, or PyTorch's slow or disabled tests. `name` is the file's.
std::vector<SkippedTest> parse_skip_list(std::string_view text, const std::string& name);

}  // namespace coord::suite
