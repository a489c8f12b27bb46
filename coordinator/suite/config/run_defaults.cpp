#include "coordinator/suite/config/run_defaults.hpp"

#include "common/base/environment.hpp"
#include "coordinator/suite/config/options.hpp"

namespace coord::suite {
namespace {

const cli::Option& option_for(const Value& value, const cli::Rows& options) {
  const std::string name = replace_all(value.key, "_", "-");
  Strings known;
  const std::string own_name = cli::row(&ConfigOptions::config).name;
  for (const cli::Option& option : options) {
    if (option.name == own_name) continue;
    if (option.name == name) return option;
    known.push_back(option.name);
  }
  refuse_unknown(value.origin, "key", value.key, known);
}

std::string option_text(const Value& value, const cli::Option& option, const fs::path& base) {
  // The name of a program has no slash, and the id of a run no dot either.
  if (option.takes_path() || (option.value == "EXE" && contains(value.text(), "/")) ||
      (option.value == "RUN|FILE" && value.text().find_first_of("/.") != std::string::npos))
    return read_path(value, base);
  if (value.is(Value::Kind::integer) || value.is(Value::Kind::real)) return value.scalar;
  if (!value.is(Value::Kind::text)) value.refuse(fmt::format("a string or a number ({})", option.value));
  return value.scalar;
}

Strings option_texts(const Value& value, const cli::Option& option, const fs::path& base) {
  if (option.arity == cli::Arity::optional_value && value.is(Value::Kind::boolean)) {
    return value.boolean() ? Strings{""} : Strings{};
  }
  if (option.value.empty()) return {value.boolean() ? "true" : "false"};
  if (option.arity == cli::Arity::once) return {option_text(value, option, base)};
  Strings texts;
  for (const Value* item : value.items()) texts.push_back(option_text(*item, option, base));
  return texts;
}

}  // namespace

std::string read_path(const Value& value, const fs::path& base) {
  const auto home = value.text().starts_with("~/") ? env_value("HOME") : std::nullopt;
  return home ? *home + value.text().substr(1) : (base / value.text()).string();
}

void read_run_defaults(const Value& table, const cli::Rows& options, const fs::path& base,
                       cli::Arguments& defaults) {
  for (const Value& value : table.members()) {
    const cli::Option& option = option_for(value, options);
    Strings texts = option_texts(value, option, base);
    if (texts.empty()) {
      defaults.options.erase(option.name);
    } else {
      defaults.options[option.name] = {std::move(texts), fmt::format("{}: {}", value.origin, value.key)};
    }
  }
}

}  // namespace coord::suite
