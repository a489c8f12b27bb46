#pragma once

#include <cmath>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "common/base/time.hpp"

namespace coord {

/// For output. Its objects keep their keys in the order given.
using Json = nlohmann::ordered_json;

/// On one line. Bytes that are not UTF-8 become U+FFFD.
std::string compact_json(const Json& json);
/// Indented, with a final line break. It is ASCII, so it holds nothing that a terminal would obey.
std::string pretty_json(const Json& json);

/// An array of what `convert` makes of each item.
template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace coord

/// In seconds, to the microsecond.
template <>
struct nlohmann::adl_serializer<coord::Seconds> {
  static void to_json(coord::Json& json, coord::Seconds time) { json = std::round(time.count() * 1e6) / 1e6; }
};

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(coord::Json& json, const std::optional<Value>& value) {
    if (value) json = *value;
  }
};
