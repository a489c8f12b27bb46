#include "coordinator/suite/config/when.hpp"

#include <algorithm>

#include "common/base/glob.hpp"
#include "common/model/job_start.hpp"
#include "common/model/version.hpp"

namespace coord::suite {
namespace {

/// An empty list would hold everywhere, which is the opposite of "any of none".
std::vector<const Value*> alternatives(const Value& value) {
  if (value.items().empty()) value.refuse("at least one alternative");
  return value.items();
}

Strings read_names(const Value& value) {
  Strings names;
  for (const Value* item : alternatives(value)) names.push_back(to_lower(item->text()));
  return names;
}

Strings read_vendors(const Value& value) {
  Strings known;
  for (int vendor = 0; vendor <= static_cast<int>(last_of(Vendor{})); ++vendor) {
    known.emplace_back(name_of(static_cast<Vendor>(vendor)));
  }
  Strings patterns = read_names(value);
  for (const std::string& pattern : patterns) {
    if (std::ranges::none_of(known, [&](const auto& name) { return wildcard_matches(pattern, name); })) {
      value.refuse("one of " + join(known, ", "));
    }
  }
  return patterns;
}

Strings read_constraints(const Value& value) {
  Strings constraints;
  for (const Value* item : alternatives(value)) {
    // As a number, 3.10 would be 3.1.
    if (item->is(Value::Kind::real) || !is_version_constraint(item->scalar)) {
      item->refuse(R"(a quoted constraint on release numbers, such as ">=2,<3.1")");
    }
    constraints.push_back(item->scalar);
  }
  return constraints;
}

void read_package(const Value& package, Condition& condition) {
  const std::string name = canonical_package(package.key);
  if (package.is_false()) {
    condition.none_of.push_back({.package = {{name, {"*"}}}});
  } else {
    condition.package[name] = package.is(Value::Kind::boolean) ? Strings{"*"} : read_constraints(package);
  }
}

void read_variable(const Value& variable, Condition& condition) {
  if (variable.is_false()) {
    condition.env[variable.key] = {""};
  } else if (variable.is(Value::Kind::boolean)) {
    condition.none_of.push_back({.env = {{variable.key, {""}}}});
  } else {
    for (const Value* item : alternatives(variable)) condition.env[variable.key].push_back(item->word());
  }
}

void read_label(const Value& label, Condition& condition) {
  if (label.is_false()) {
    condition.none_of.push_back({.label = {{label.key, {"*"}}}});
  } else if (label.is(Value::Kind::boolean)) {
    condition.label[label.key] = {"*"};
  } else {
    for (const Value* item : alternatives(label)) condition.label[label.key].push_back(item->word());
  }
}

void read_test(const Value& test, const Strings& checks, Condition& condition) {
  if (test.key == "vendor") condition.vendor = read_vendors(test);
  if (test.key == "arch") condition.arch = read_names(test);
  if (test.key == "os") condition.os = read_names(test);
  if (test.key == "gpus") condition.gpus = read_constraints(test);
  if (test.key == "python") condition.python = read_constraints(test);
  if (test.key == "not") condition.none_of.push_back(read_condition(test, checks));
  if (test.key == "package") {
    for (const Value& package : test.members()) read_package(package, condition);
  }
  if (test.key == "env") {
    for (const Value& variable : test.members()) read_variable(variable, condition);
  }
  if (test.key == "label") {
    for (const Value& label : test.members()) read_label(label, condition);
  }
  if (test.key == "check") {
    for (const Value& check : test.members()) {
      if (std::ranges::count(checks, check.key) == 0)
        refuse_unknown(check.origin, "check", check.key, checks);
      condition.check[check.key] = check.boolean();
    }
  }
}

void add_env_patterns(const Value& value, bool in_when, EnvPatterns& patterns) {
  for (const Value& child : value.children) {
    if (in_when && value.key == "env") {
      for (const Value* item : child.items())
        patterns[child.key].push_back(item->is(Value::Kind::boolean) ? "" : item->scalar);
    } else {
      add_env_patterns(child, in_when || child.key == "when", patterns);
    }
  }
}

}  // namespace

Condition read_condition(const Value& when, const Strings& checks) {
  Condition condition;
  if (when.is(Value::Kind::list)) {
    for (const Value* item : alternatives(when)) condition.any_of.push_back(read_condition(*item, checks));
    return condition;
  }
  when.allow_only({"vendor", "arch", "gpus", "os", "python", "package", "env", "label", "check", "not"});
  for (const Value& test : when.members()) read_test(test, checks, condition);
  return condition;
}

EnvPatterns env_patterns_in(const Value& document) {
  EnvPatterns patterns;
  add_env_patterns(document, false, patterns);
  return patterns;
}

Facts facts_of_job(const Launch& launch, const Site& site) {
  Facts facts = site.facts;
  for (const auto& [name, value] : launch.env) facts.env_matches.erase(name);
  // Temporary paths differ from slot to slot, so a pattern can only ask that there is one.
  JobPlace place{.root = facts.root,
                 .tmp = "/tmp",
                 .junit = "/tmp/junit.xml",
                 .gpus = site.device != nullptr ? 1 : 0,
                 .inherited = std::move(facts.env)};
  apply_changes(facts.overridden, place.inherited);
  if (site.lease != nullptr) {
    place.gpus = static_cast<int>(site.lease->devices.size());
    place.gpu_workers = site.lease->gpu_workers;
  }
  facts.env = job_start(launch, std::move(place)).env;
  return facts;
}

}  // namespace coord::suite
