#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

/// JSON for any type that lists its `COORD_FIELDS`; private to this folder. A struct is an object, an enum is
/// its number, and a variant is `["kind", value]`. Unknown keys are ignored and missing ones keep defaults.
namespace coord::runners::json_fields {

using Json = nlohmann::json;

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

/// Throws an `Error` for bad JSON and for nesting beyond the limit.
Json parse(std::string_view line);
/// With its line end.
std::string to_line(const Json& json);
/// Throws an `Error` unless `holds`.
void expect(bool holds, std::string_view what);
/// Removes the first name from "a, b, c".
std::string_view pop_name(std::string_view& names);

template <class T>
Json write(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<int>(value);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return value.count();
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (is_a<T, std::optional>) {
    return value ? write(*value) : Json();
  } else if constexpr (is_a<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else if constexpr (is_a<T, std::map>) {
    Json object = Json::object();
    for (const auto& [key, item] : value) object[key] = write(item);
    return object;
  } else {
    Json object = Json::object();
    auto visitor = [&]([[maybe_unused]] std::string_view names, const auto&... fields) {
      ((object[pop_name(names)] = write(fields)), ...);
    };
    value.fields(visitor);
    return object;
  }
}

template <class T>
void read(const Json& json, T& value);

template <class T>
void read_field(const Json& object, std::string_view name, T& field) {
  if (const auto found = object.find(name); found != object.end()) read(*found, field);
}

template <class T>
void read_number(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, Seconds>) {
    expect(json.is_number() && std::isfinite(json.get<double>()) && json.get<double>() >= 0, "a time");
    value = Seconds(json.get<double>());
  } else if constexpr (std::is_enum_v<T>) {
    expect(json.is_number_unsigned() && json.get<std::uint64_t>() <= static_cast<std::uint64_t>(last_of(T{})),
           "a known choice");
    value = json.get<T>();
  } else {
    expect(json.is_number_unsigned() && std::in_range<T>(json.get<std::uint64_t>()), "a count in range");
    value = json.get<T>();
  }
}

template <class T>
void read(const Json& json, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, Seconds>) {
    read_number(json, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    expect(json.is_string(), "a text");
    value = json.get_ref<const std::string&>();
  } else if constexpr (is_a<T, std::optional>) {
    if (!json.is_null()) read(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    expect(json.is_array(), "a list");
    for (const Json& item : json) read(item, value.emplace_back());
  } else if constexpr (is_a<T, std::map>) {
    expect(json.is_object(), "a table");
    for (const auto& entry : json.items()) read(entry.value(), value[entry.key()]);
  } else {
    expect(json.is_object(), "a table");
    auto visitor = [&]([[maybe_unused]] std::string_view names, auto&... fields) {
      (read_field(json, pop_name(names), fields), ...);
    };
    value.fields(visitor);
  }
}

template <class T>
T decode(std::string_view line) {
  T value{};
  read(parse(line), value);
  return value;
}

/// The names of a variant's alternatives, in order.
template <class Variant>
using Kinds = std::array<std::string_view, std::variant_size_v<Variant>>;

template <class Variant>
Variant decode_variant(std::string_view line, const Kinds<Variant>& kinds) {
  const Json json = parse(line);
  expect(json.is_array() && json.size() == 2 && json[0].is_string(), "a kind and a value");
  const auto& kind = json[0].get_ref<const std::string&>();
  Variant value;
  const bool known = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return ((kind == kinds[Index] && (read(json[1], value.template emplace<Index>()), true)) || ...);
  }(std::make_index_sequence<std::variant_size_v<Variant>>{});
  expect(known, "a known kind of event");
  return value;
}

}  // namespace coord::runners::json_fields
