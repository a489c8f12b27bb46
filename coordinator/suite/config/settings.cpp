#include "coordinator/suite/config/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/error.hpp"
#include "common/model/limits.hpp"
#include "common/model/placeholders.hpp"
#include "coordinator/suite/config/when.hpp"

namespace coord::suite {
namespace {

using Change = std::function<void(JobBuilder&)>;

template <class Field>
Change set(Field Job::*field, Field value) {
  return [=](JobBuilder& builder) { builder.job.*field = value; };
}

template <class Field>
Change set(Field Launch::*field, Field value) {
  return [=](JobBuilder& builder) { builder.job.launch.*field = value; };
}

template <class Field>
Change set(Field Needs::*field, Field value) {
  return [=](JobBuilder& builder) { builder.job.needs.*field = value; };
}

Change set(Seconds Timeouts::*field, Seconds value) {
  return [=](JobBuilder& builder) { builder.job.launch.timeouts.*field = value; };
}

Strings read_words(const Value& value) {
  if (!value.is(Value::Kind::list))
    value.refuse("a list with one string for each word, since no shell splits them");
  Strings words;
  for (const Value& item : value.children) {
    words.push_back(item.is(Value::Kind::integer) ? item.scalar : read_template(item));
  }
  return words;
}

Strings read_filled_texts(const Value& value) {
  Strings texts = value.texts();
  if (std::ranges::count(texts, "") != 0) value.refuse("strings that are not empty");
  return texts;
}

Strings read_python(const Value& value) {
  Strings words = value.is(Value::Kind::list) ? read_command(value) : Strings{read_template(value)};
  if (words.front().empty() || uses_placeholder(words, "python")) value.refuse("an interpreter");
  // A rule's `cwd` must not change which interpreter this is.
  if (contains(words.front(), "/") && !words.front().starts_with('/') && !words.front().starts_with('{')) {
    words.front().insert(0, "{root}/");
  }
  return words;
}

std::vector<Strings> read_setup(const Value& value) {
  std::vector<Strings> commands;
  for (const Value* command : value.items()) {
    if (!command->is(Value::Kind::list)) value.refuse(R"(a list of commands, such as [["make", "all"]])");
    commands.push_back(read_command(*command));
  }
  return commands;
}

Change read_gpus(const Value& value) {
  GpuCount kind = GpuCount::range;
  int least = 0;
  int most = 0;
  if (value.is(Value::Kind::integer)) {
    least = most = value.count();
  } else if (value.is(Value::Kind::table)) {
    value.allow_only({"min", "max"});
    least = value.find("min") != nullptr ? value.require("min").count(1) : 1;
    most = value.find("max") != nullptr ? value.require("max").count(least) : limits::slots_per_agent;
  } else if (value.is_text("all") || value.is_text("auto")) {
    kind = value.is_text("all") ? GpuCount::all : GpuCount::automatic;
  } else {
    value.refuse(R"(a number, { min = 2, max = 4 }, "all" or "auto")");
  }
  return [=](JobBuilder& builder) {
    builder.job.needs.gpus = kind;
    builder.job.needs.min_gpus = least;
    builder.job.needs.max_gpus = most;
  };
}

/// Reads "8GiB", "1.5 GB" or "512MiB".
std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::map<std::string, double> units{{"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
                                            {"tb", 1e12},    {"kib", 0x1p10}, {"mib", 0x1p20},
                                            {"gib", 0x1p30}, {"tib", 0x1p40}};
  text = trim(text);
  double number = 0;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto unit = units.find(to_lower(trim(text.substr(read.ptr - text.data()))));
  const double bytes = read.ec == std::errc() && unit != units.end() ? number * unit->second : 0;
  return bytes >= 1 && bytes <= 0x1p50 ? std::optional(static_cast<std::uint64_t>(bytes)) : std::nullopt;
}

Change read_gpu_memory(const Value& value) {
  if (value.is_false()) return set(&Needs::gpu_memory, {});
  const auto bytes = value.is(Value::Kind::text) ? parse_size(value.scalar) : std::nullopt;
  if (!bytes) value.refuse(R"(a size such as "8GiB" or "500MB", or false)");
  return set(&Needs::gpu_memory, bytes);
}

Change read_runner(const Value& value) {
  const auto runner =
      static_cast<Runner>(value.choice({"pytest", "script", "gtest", "command", "catch2", "ctest"}));
  return [=](JobBuilder& builder) {
    builder.job.launch.runner = runner;
    builder.runner_stated = true;
  };
}

Change read_exclusive(const Value& value) {
  const std::size_t choice = value.choice({"false", "gpu", "node", "run"});
  const Exclusive exclusive = std::min(static_cast<Exclusive>(choice), Exclusive::node);
  return [=](JobBuilder& builder) {
    builder.job.needs.exclusive = exclusive;
    builder.job.needs.whole_run = choice != static_cast<std::size_t>(exclusive);
  };
}

Change read_each(const Value& value) {
  const bool each_arch = value.choice({"false", "arch"}) == 1;
  return [=](JobBuilder& builder) { builder.each_arch = each_arch; };
}

Change read_session(const Value& value) {
  const bool own = value.choice({"auto", "file"}) == 1;
  return set(&Job::joined, own ? std::optional(std::vector<JobId>{}) : std::nullopt);
}

/// `names` are in the order of the enumeration.
template <class Enumeration>
Enumeration read_enum(const Value& value, const Strings& names) {
  return static_cast<Enumeration>(value.choice(names));
}

/// The keys that need nothing but their own value.
const std::map<std::string, Change (*)(const Value&)> key_readers{
    {"args", [](const Value& v) { return set(&Launch::args, read_words(v)); }},
    {"artifacts", [](const Value& v) { return set(&Launch::artifacts, read_filled_texts(v)); }},
    {"cold", [](const Value& v) { return set(&Launch::cold, v.boolean()); }},
    {"command", [](const Value& v) { return set(&Launch::command, read_command(v)); }},
    {"cwd", [](const Value& v) { return set(&Launch::cwd, read_template(v)); }},
    {"each", read_each},
    {"exclusive", read_exclusive},
    {"exit_timeout", [](const Value& v) { return set(&Timeouts::exit, read_limit(v)); }},
    {"force_split", [](const Value& v) { return set(&Launch::force_split, v.boolean()); }},
    {"gpu_memory", read_gpu_memory},
    {"gpus", read_gpus},
    {"isolate",
     [](const Value& v) {
       return set(&Job::isolate, read_enum<Isolate>(v, {"file", "test"}));
     }},
    {"locks", [](const Value& v) { return set(&Needs::locks, read_filled_texts(v)); }},
    {"nodes", [](const Value& v) { return set(&Needs::nodes, v.count(1)); }},
    {"poison", [](const Value& v) { return set(&Launch::poison, read_filled_texts(v)); }},
    {"preload", [](const Value& v) { return set(&Launch::preload, read_filled_texts(v)); }},
    {"python", [](const Value& v) { return set(&Launch::python, read_python(v)); }},
    {"retries", [](const Value& v) { return set(&Job::retries, v.count()); }},
    {"run_locks", [](const Value& v) { return set(&Needs::run_locks, read_filled_texts(v)); }},
    {"runner", read_runner},
    {"same_node", [](const Value& v) { return set(&Job::same_node, v.boolean()); }},
    {"setup", [](const Value& v) { return set(&Launch::setup, read_setup(v)); }},
    {"session", read_session},
    {"split",
     [](const Value& v) {
       return set(&Job::split, read_enum<Split>(v, {"false", "class", "test"}));
     }},
    {"split_over", [](const Value& v) { return set(&Job::split_over, v.time()); }},
    {"start_timeout", [](const Value& v) { return set(&Timeouts::start, read_limit(v)); }},
    {"timeout", [](const Value& v) { return set(&Timeouts::test, read_limit(v)); }},
    {"wrapper", [](const Value& v) { return set(&Launch::wrapper, read_words(v)); }},
};

/// `table` is "env" or "retry_env".
Setting variable_setting(const std::string& table, const std::string& name,
                         const std::optional<std::string>& value, const std::string& origin) {
  if (name.empty() || contains(name, "=")) throw Error("{}: '{}' cannot name a variable", origin, name);
  if (is_visibility_variable(name)) {
    throw Error(
        "{}: {} cannot be set, since coord gives each worker its GPUs. Use `gpus` or --devices, or "
        "set it for the agent",
        origin, name);
  }
  if (value) check_template(*value, origin);
  const auto field = table == "env" ? &Launch::env : &Launch::retry_env;
  return {table + "." + name, value ? json_quote(*value) : "false", origin,
          [=](JobBuilder& builder) { (builder.job.launch.*field)[name] = value; }};
}

Setting read_variable_setting(const std::string& table, const Value& variable) {
  if (variable.is_false()) return variable_setting(table, variable.key, std::nullopt, variable.origin);
  if (!variable.is(Value::Kind::text) && !variable.is(Value::Kind::integer)) {
    variable.refuse("a string, or false to unset it");
  }
  return variable_setting(table, variable.key, variable.scalar, variable.origin);
}

std::vector<Setting> read_values(const Value& table, Strings keys, const Strings& checks) {
  keys.insert(keys.end(), {"env", "retry_env", "when"});
  for (const auto& [key, reader] : key_readers) keys.push_back(key);
  table.allow_only(keys);

  std::vector<Setting> values;
  for (const Value& value : table.members()) {
    if (const auto reader = key_readers.find(value.key); reader != key_readers.end()) {
      values.push_back({value.key, value.shown(), value.origin, reader->second(value)});
    } else if (value.key == "when") {
      values.push_back(
          {value.key, value.shown(), value.origin, set(&Needs::when, read_condition(value, checks))});
    } else if (value.key == "env" || value.key == "retry_env") {
      for (const Value& variable : value.members())
        values.push_back(read_variable_setting(value.key, variable));
    }
  }
  return values;
}

std::vector<Variant> read_variants(const Value& list, const Strings& checks) {
  std::vector<Variant> variants;
  for (const Value* table : list.items()) {
    Variant variant{.settings = read_values(*table, {"name"}, checks)};
    if (table->find("each") == nullptr || table->find("name") != nullptr) {
      const Value& name = table->require("name");
      variant.name = name.text();
      if (contains(variant.name, "@") || contains(variant.name, "/") || contains(variant.name, "::")) {
        name.refuse("a name without @, / or ::");
      }
    }
    if (std::ranges::count(variants, variant.name, &Variant::name) != 0) {
      throw Error("{}: two variants are named '{}'. Give each a name of its own", table->origin,
                  variant.name);
    }
    variants.push_back(std::move(variant));
  }
  return variants;
}

}  // namespace

void Settings::add(const Settings& later) {
  values.insert(values.end(), later.values.begin(), later.values.end());
  if (later.variants) variants = later.variants;
}

Settings read_settings(const Value& table, Strings other_keys, const Strings& checks) {
  other_keys.emplace_back("variants");
  Settings settings{.values = read_values(table, std::move(other_keys), checks)};
  if (const Value* variants = table.find("variants")) settings.variants = read_variants(*variants, checks);
  return settings;
}

Setting env_setting(const std::string& name, const std::optional<std::string>& value,
                    const std::string& origin) {
  return variable_setting("env", name, value, origin);
}

void check_template(std::string_view text, std::string_view origin) {
  try {
    check_placeholders(text);
  } catch (const Error& error) {
    throw Error("{}: {}", origin, error.what());
  }
}

bool is_visibility_variable(std::string_view name) {
  constexpr std::array<std::string_view, 9> names{
      "CUDA_DEVICE_ORDER",    "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
      "HIP_VISIBLE_DEVICES",  "NEURON_RT_NUM_CORES",  "NEURON_RT_VISIBLE_CORES",
      "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",     "ZE_FLAT_DEVICE_HIERARCHY"};
  return std::ranges::find(names, name) != names.end();
}

const std::string& read_template(const Value& value) {
  check_template(value.text(), value.origin);
  return value.text();
}

Strings read_command(const Value& value) {
  Strings words = read_words(value);
  if (words.empty() || words.front().empty()) value.refuse("a program and its arguments");
  return words;
}

Seconds read_limit(const Value& value) {
  if (value.time() <= Seconds::zero()) value.refuse("a time above zero");
  return value.time();
}

}  // namespace coord::suite
