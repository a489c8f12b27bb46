#include "coordinator/record/secrets.hpp"

#include <algorithm>

#include "common/base/glob.hpp"

namespace coord {

Facts storable(Facts facts, const EnvPatterns& asked) {
  for (const auto& [name, patterns] : asked) {
    const auto found = facts.env.find(name);
    if (found == facts.env.end()) continue;
    std::ranges::copy_if(
        patterns, std::back_inserter(facts.env_matches[name]),
        [&](const std::string& pattern) { return wildcard_matches(pattern, found->second); });
  }
  std::erase_if(facts.env, [&](const auto& variable) {
    return !is_safe_variable(variable.first) || std::ranges::count(facts.passed, variable.first) != 0;
  });
  facts.overridden.clear();
  facts.passed.clear();
  return facts;
}

void hide_secrets(const SecretMask& mask, Event& event) {
  const auto hide_in_result = [&](Result& result) {
    for (std::string* text : {&result.message, &result.text, &result.out, &result.err}) mask.hide_in(*text);
    for (Property& property : result.properties) mask.hide_in(property.value);
  };
  if (auto* ended = std::get_if<event::TestEnded>(&event)) {
    hide_in_result(ended->result);
  } else if (auto* reported = std::get_if<event::Reported>(&event)) {
    hide_in_result(reported->result);
    std::ranges::for_each(reported->earlier, hide_in_result);
  } else if (auto* warning = std::get_if<event::Warning>(&event)) {
    mask.hide_in(warning->text);
  } else if (auto* fault = std::get_if<event::Fault>(&event)) {
    mask.hide_in(fault->text);
    mask.hide_in(fault->output);
  } else if (auto* end = std::get_if<event::RunEnded>(&event)) {
    mask.hide_in(end->reason);
  }
}

}  // namespace coord
