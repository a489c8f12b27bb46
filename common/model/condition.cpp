#include "common/model/condition.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/glob.hpp"
#include "common/model/version.hpp"

namespace coord {
namespace {

bool fits_any(const Strings& patterns, std::string_view text) {
  return patterns.empty() ||
         std::ranges::any_of(patterns, [&](const auto& pattern) { return wildcard_matches(pattern, text); });
}

bool satisfies_any(const Strings& constraints, std::string_view version, Precision precision) {
  return constraints.empty() || std::ranges::any_of(constraints, [&](const std::string& constraint) {
           return satisfies(version, constraint, precision);
         });
}

bool device_fits(const Condition& condition, const Site& site) {
  if (condition.vendor.empty() && condition.arch.empty()) return true;
  const auto fits = [&](const Device& device) {
    return fits_any(condition.vendor, name_of(device.vendor)) && fits_any(condition.arch, device.arch);
  };
  return site.device != nullptr ? fits(*site.device) : std::ranges::any_of(site.devices, fits);
}

bool variable_fits(const std::string& name, const Strings& patterns, const Facts& facts) {
  if (const auto found = facts.env.find(name); found != facts.env.end())
    return fits_any(patterns, found->second);
  const auto stored = facts.env_matches.find(name);
  if (stored == facts.env_matches.end()) return fits_any(patterns, "");
  return std::ranges::find_first_of(patterns, stored->second) != patterns.end();
}

bool facts_fit(const Condition& condition, const Facts& facts) {
  for (const auto& [name, constraints] : condition.package) {
    const auto found = facts.packages.find(name);
    if (found == facts.packages.end() || !satisfies_any(constraints, found->second, Precision::full))
      return false;
  }
  for (const auto& [name, patterns] : condition.env) {
    if (!variable_fits(name, patterns, facts)) return false;
  }
  for (const auto& [name, patterns] : condition.label) {
    const auto found = facts.labels.find(name);
    if (found == facts.labels.end() || !fits_any(patterns, found->second)) return false;
  }
  for (const auto& [name, wanted] : condition.check) {
    const auto found = facts.checks.find(name);
    if ((found != facts.checks.end() && found->second) != wanted) return false;
  }
  return fits_any(condition.os, facts.os) &&
         satisfies_any(condition.python, facts.python, Precision::as_stated);
}

void describe_choices(Strings& parts, std::string_view key, Strings choices) {
  if (choices.empty()) return;
  for (std::string& choice : choices) choice = json_quote(choice);
  parts.push_back(choices.size() == 1 ? fmt::format("{} = {}", key, choices.front())
                                      : fmt::format("{} = [{}]", key, join(choices, ", ")));
}

}  // namespace

Site site_of(const Facts& facts, const std::vector<Device>& devices, const Lease& lease) {
  return {facts, devices, lease.devices.empty() ? nullptr : &devices.at(lease.devices.front()), &lease};
}

bool holds(const Condition& condition, const Site& site) {
  const auto holds_here = [&](const Condition& inner) { return holds(inner, site); };
  return device_fits(condition, site) && facts_fit(condition, site.facts) &&
         (condition.gpus.empty() ||
          satisfies_any(condition.gpus, std::to_string(site.devices.size()), Precision::full)) &&
         std::ranges::all_of(condition.all_of, holds_here) &&
         (condition.any_of.empty() || std::ranges::any_of(condition.any_of, holds_here)) &&
         std::ranges::none_of(condition.none_of, holds_here);
}

std::string describe_condition(const Condition& condition) {
  Strings parts;
  describe_choices(parts, "vendor", condition.vendor);
  describe_choices(parts, "arch", condition.arch);
  describe_choices(parts, "os", condition.os);
  describe_choices(parts, "gpus", condition.gpus);
  describe_choices(parts, "python", condition.python);
  for (const auto& [name, choices] : condition.package) describe_choices(parts, "package." + name, choices);
  for (const auto& [name, choices] : condition.env) describe_choices(parts, "env." + name, choices);
  for (const auto& [name, choices] : condition.label) describe_choices(parts, "label." + name, choices);
  for (const auto& [name, passed] : condition.check)
    parts.push_back(fmt::format("check.{} = {}", name, passed));
  for (const Condition& inner : condition.all_of) {
    if (inner != Condition{}) parts.push_back(describe_condition(inner));
  }
  Strings alternatives;
  for (const Condition& inner : condition.any_of)
    alternatives.push_back("{ " + describe_condition(inner) + " }");
  if (!alternatives.empty()) parts.push_back(join(alternatives, " or "));
  for (const Condition& inner : condition.none_of)
    parts.push_back("not = { " + describe_condition(inner) + " }");
  return join(parts, ", ");
}

std::string canonical_package(std::string_view name) {
  std::string canonical;
  for (const char c : to_lower(name)) {
    if (c != '-' && c != '_' && c != '.') {
      canonical += c;
    } else if (!canonical.ends_with('-')) {
      canonical += '-';
    }
  }
  return canonical;
}

}  // namespace coord
