#include "coordinator/suite/skips/skip_rule.hpp"

#include "common/base/error.hpp"
#include "coordinator/suite/config/when.hpp"

namespace coord::suite {
namespace {

void read_platforms(const Value* table, const Strings& checks, SkipRule& rule) {
  rule.platforms["linux"] = Condition{.os = {"linux"}};
  for (const char* elsewhere : {"mac", "macos", "win", "windows"}) rule.platforms[elsewhere] = std::nullopt;
  if (table == nullptr) return;
  if (!rule.from)
    throw Error("{}: 'platforms' are those of a list. Add 'from', or use 'when'", table->origin);
  for (const Value& platform : table->members()) {
    auto& place = rule.platforms[to_lower(platform.key)];
    place = platform.is(Value::Kind::boolean) ? Condition{} : read_condition(platform, checks);
    if (platform.is_false()) place.reset();
  }
}

}  // namespace

SkipRule read_skip_rule(const Value& table, SkipKind kind, const Groups& groups, const Strings& checks) {
  table.allow_only({"name", "files", "tests", "k", "m", "from", "platforms", "when", "reason"});
  SkipRule rule{.kind = kind, .origin = table.origin, .expressions = read_expressions(table)};
  if (const Value* name = table.find("name")) rule.name = name->text();
  if (const Value* reason = table.find("reason")) rule.reason = reason->text();
  if (const Value* files = table.find("files")) rule.files = read_file_patterns(*files, groups);
  if (const Value* when = table.find("when")) rule.when = read_condition(*when, checks);
  if (const Value* tests = table.find("tests")) {
    rule.tests.emplace();
    for (const Value* test : tests->items()) rule.tests->push_back({test->text(), test->origin});
  }
  if (const Value* from = table.find("from")) {
    rule.from = from->text();
    rule.from_origin = from->origin;
  }
  read_platforms(table.find("platforms"), checks, rule);
  if (!rule.files && !rule.tests && !rule.from && rule.expressions.k.empty() && rule.expressions.m.empty()) {
    throw Error("{}: this {} names nothing. Give it files, tests, k, m or from", table.origin, name_of(kind));
  }
  return rule;
}

void load_skip_list(SkipRule& rule, const fs::path& base) {
  if (!rule.from) return;
  std::string text;
  try {
    text = read_text(base / *rule.from, largest_setting_bytes);
  } catch (const Error& error) {
    throw Error("{}: {}", rule.from_origin, error.what());
  }
  if (!rule.tests) rule.tests.emplace();
  for (SkippedTest& test : parse_skip_list(text, *rule.from)) rule.tests->push_back(std::move(test));
}

}  // namespace coord::suite
