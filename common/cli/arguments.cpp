#include "common/cli/arguments.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::cli {

bool Arguments::flag(const std::string& name) const {
  const std::string value = to_lower(text(name).value_or("false"));
  if (value == "true" || value == "1" || value == "yes" || value == "on") return true;
  if (value == "false" || value == "0" || value == "no" || value == "off") return false;
  refuse(name, "true or false");
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  const Strings texts = list(name);
  return texts.empty() ? std::nullopt : std::optional(texts.back());
}

Strings Arguments::list(const std::string& name) const {
  const auto found = options.find(name);
  return found == options.end() ? Strings{} : found->second.texts;
}

std::optional<int> Arguments::number(const std::string& name, int least) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto parsed = parse_integer(trim(*value));
  if (!parsed || *parsed < least || *parsed > 1'000'000'000)
    refuse(name, fmt::format("a whole number from {} up", least));
  return static_cast<int>(*parsed);
}

std::optional<Seconds> Arguments::duration(const std::string& name) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto parsed = parse_duration(*value);
  if (!parsed) refuse(name, "a time such as 90s, 15m or 2h");
  return parsed;
}

std::optional<std::size_t> Arguments::choice(const std::string& name, const Strings& choices) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto found = std::ranges::find(choices, to_lower(*value));
  if (found == choices.end()) refuse(name, "one of " + join(choices, ", "));
  return found - choices.begin();
}

void Arguments::refuse(const std::string& name, std::string_view takes) const {
  throw Error("{} takes {}, not '{}'", options.at(name).origin, takes, text(name).value_or(""));
}

}  // namespace coord::cli
