#include <toml++/toml.h>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "coordinator/suite/config/value.hpp"

namespace coord::suite {
namespace {

/// toml++ bounds the nesting of values, but recurses without limit over the parts of a dotted key.
void refuse_endless_keys(std::string_view document, const std::string& name) {
  constexpr int most_dots = 200;
  int number = 0;
  for (const std::string& line : split_lines(document)) {
    ++number;
    int dots = 0;
    char quote = 0;
    for (std::size_t at = 0; at < line.size() && (quote != 0 || line[at] != '#'); ++at) {
      const char c = line[at];
      if (quote == '"' && c == '\\') {
        ++at;
      } else if (quote != 0) {
        if (c == quote) quote = 0;
      } else if (c == '"' || c == '\'') {
        quote = c;
      } else if (c == '.' && ++dots > most_dots) {
        throw Error("{}:{}: keys are nested too deeply", name, number);
      }
    }
  }
}

void read_scalar(const toml::node& node, Value& value) {
  const auto set = [&](Value::Kind kind, std::string scalar) {
    value.kind = kind;
    value.scalar = std::move(scalar);
  };
  if (const auto* text = node.as_string()) {
    set(Value::Kind::text, text->get());
  } else if (const auto* integer = node.as_integer()) {
    set(Value::Kind::integer, std::to_string(integer->get()));
  } else if (const auto* real = node.as_floating_point()) {
    set(Value::Kind::real, fmt::format("{}", real->get()));
  } else if (const auto* boolean = node.as_boolean()) {
    set(Value::Kind::boolean, boolean->get() ? "true" : "false");
  } else {
    set(Value::Kind::date, "a date");
  }
}

Value convert(const toml::node& node, std::string_view key, const std::string& name, std::size_t depth) {
  Value value{.key = std::string(key), .origin = fmt::format("{}:{}", name, node.source().begin.line)};
  if (depth > limits::nesting) throw Error("{}: values are nested too deeply", value.origin);
  if (const auto* table = node.as_table()) {
    for (const auto& [inner_key, inner] : *table) {
      value.children.push_back(convert(inner, inner_key.str(), name, depth + 1));
    }
  } else if (const auto* list = node.as_array()) {
    value.kind = Value::Kind::list;
    for (const toml::node& item : *list) value.children.push_back(convert(item, key, name, depth + 1));
  } else {
    read_scalar(node, value);
  }
  if (value.key.find('\0') != std::string::npos || value.scalar.find('\0') != std::string::npos) {
    throw Error("{}: a string holds a NUL character, which no process can be given", value.origin);
  }
  return value;
}

}  // namespace

Value parse_toml(std::string_view document, const std::string& name) {
  refuse_endless_keys(document, name);
  try {
    return convert(toml::parse(document), name, name, 0);
  } catch (const toml::parse_error& error) {
    throw Error("{}:{}: not valid TOML: {}", name, error.source().begin.line, error.description());
  }
}

}  // namespace coord::suite
