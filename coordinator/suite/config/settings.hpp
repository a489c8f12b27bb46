#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/model/job.hpp"
#include "coordinator/suite/config/value.hpp"

namespace coord::suite {

/// A job while its settings are applied.
struct JobBuilder {
  Job job;
  bool runner_stated = false;
  bool each_arch = false;
};

/// One key's value, ready to be applied and to be explained.
struct Setting {
  std::string key;  ///< "timeout", or "env.NAME", since variables merge.
  std::string shown;
  std::string origin;
  std::function<void(JobBuilder&)> apply;
};

struct Variant {
  std::string name;
  std::vector<Setting> settings;
};

/// What `[suite]`, a profile, a rule or a `[[job]]` says about how to run.
struct Settings {
  std::vector<Setting> values;
  std::optional<std::vector<Variant>> variants;

  /// Lets `later` win, key by key.
  void add(const Settings& later);
};

/// Reads the keys of a rule from a table that may also have `other_keys`. `checks` are for `when`.
Settings read_settings(const Value& table, Strings other_keys, const Strings& checks);

/// A variable to set, or without a value to unset. Throws an `Error` for one that coord must set itself.
Setting env_setting(const std::string& name, const std::optional<std::string>& value,
                    const std::string& origin);

/// Throws an `Error` that starts with `origin` for an unknown placeholder.
void check_template(std::string_view text, std::string_view origin);

/// Whether this variable chooses a worker's GPUs.
bool is_visibility_variable(std::string_view name);

/// A string whose placeholders are all known.
const std::string& read_template(const Value& value);
/// A program and its arguments.
Strings read_command(const Value& value);
/// A time above zero.
Seconds read_limit(const Value& value);

}  // namespace coord::suite
