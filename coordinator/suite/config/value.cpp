#include "coordinator/suite/config/value.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::suite {

const std::string& Value::text() const {
  if (!is(Kind::text)) refuse("a string");
  return scalar;
}

const std::string& Value::word() const { return is(Kind::integer) ? scalar : text(); }

bool Value::boolean() const {
  if (!is(Kind::boolean)) refuse("true or false");
  return !is_false();
}

int Value::count(int least) const {
  const auto number = is(Kind::integer) ? parse_integer(scalar) : std::nullopt;
  if (!number || *number < least || *number > 1'000'000) {
    refuse(fmt::format("a whole number from {} to a million", least));
  }
  return static_cast<int>(*number);
}

Seconds Value::time() const {
  const auto time = is(Kind::date) ? std::nullopt : parse_duration(scalar);
  if (!time) refuse(R"(a time such as "90s", "15m" or "2h")");
  return *time;
}

std::size_t Value::choice(const Strings& choices) const {
  const auto found = std::ranges::find(choices, to_lower(scalar));
  if (found == choices.end()) {
    Strings spelled;
    for (const std::string& choice : choices)
      spelled.push_back(choice == "false" ? choice : json_quote(choice));
    if (!is(Kind::text)) refuse(join(spelled, " or "));
    throw Error("{}: '{}' takes {}, not {}. Did you mean '{}'?", origin, key, join(spelled, " or "), shown(),
                nearest_word(scalar, choices));
  }
  return found - choices.begin();
}

std::vector<const Value*> Value::items() const {
  if (!is(Kind::list)) return {this};
  std::vector<const Value*> items;
  items.reserve(children.size());
  for (const Value& child : children) items.push_back(&child);
  return items;
}

Strings Value::texts() const {
  Strings texts;
  for (const Value* item : items()) {
    if (!item->is(Kind::text)) item->refuse("a list of strings");
    texts.push_back(item->scalar);
  }
  return texts;
}

const std::vector<Value>& Value::members() const {
  if (!is(Kind::table)) refuse("a table");
  return children;
}

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(members(), name, &Value::key);
  return found == children.end() ? nullptr : &*found;
}

const Value& Value::require(std::string_view name) const {
  const Value* member = find(name);
  if (member == nullptr) throw Error("{}: this entry of '{}' needs the key '{}'", origin, key, name);
  return *member;
}

void Value::allow_only(const Strings& keys) const {
  for (const Value& member : members()) {
    if (std::ranges::find(keys, member.key) == keys.end())
      refuse_unknown(member.origin, "key", member.key, keys);
  }
}

std::string Value::shown() const {
  if (is(Kind::text)) return json_quote(scalar);
  if (!is(Kind::list) && !is(Kind::table)) return scalar;
  Strings parts;
  for (const Value& child : children)
    parts.push_back((is(Kind::table) ? child.key + " = " : "") + child.shown());
  return is(Kind::table) ? "{ " + join(parts, ", ") + " }" : "[" + join(parts, ", ") + "]";
}

void Value::refuse(std::string_view takes) const {
  std::string given = shown();
  if (given.size() > 60) given = valid_utf8(given.substr(0, 57)) + "...";
  throw Error("{}: '{}' takes {}, not {}", origin, key, takes, given);
}

void refuse_unknown(std::string_view origin, std::string_view what, std::string_view word,
                    const Strings& valid) {
  throw Error(
      "{}: unknown {} '{}'. {}", origin, what, word,
      valid.empty() ? "None is defined" : fmt::format("Did you mean '{}'?", nearest_word(word, valid)));
}

}  // namespace coord::suite
