#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "coordinator/suite/config/options.hpp"
#include "coordinator/suite/config/patterns.hpp"
#include "coordinator/suite/config/settings.hpp"
#include "coordinator/suite/skips/skip_rule.hpp"

namespace coord::suite {

struct Rule {
  std::string origin;
  std::optional<FilePatterns> files;  ///< Without them, it is about every file.
  std::optional<Strings> tests;
  TestFilter expressions;
  Settings settings;

  bool sets_tests_apart() const { return tests || !expressions.k.empty() || !expressions.m.empty(); }
};

/// A `[[job]]`.
struct NamedJob {
  std::string name;
  std::string origin;
  Settings settings;
};

/// A coord.toml with its chosen profiles applied.
struct Config {
  fs::path base;  ///< Absolute, as is `root`.
  fs::path root;
  std::string root_origin;
  std::optional<FilePatterns> files;
  bool is_ctest = false;  ///< CTest's list takes the place of `files`.
  FilePatterns exclude;
  Strings pass_env;
  Settings defaults;
  Groups groups;
  std::vector<Rule> rules;
  std::vector<NamedJob> jobs;
  std::vector<SkipRule> skips;  ///< And quarantines.
  std::vector<Step> prepare;
  std::vector<Step> checks;
  Strings skip_names;  ///< Those of all profiles, chosen or not.
  Strings quarantine_names;
  EnvPatterns env_patterns;      ///< All that any `when.env` asks.
  bool mentions_python = false;  ///< As a runner, a setting or a condition, in any profile.
  Strings variables_used;        ///< The names of all `{env:NAME}`.
};

/// Reads `--config`, or ./coord.toml if there is one, and fills its `[run]` defaults into `arguments`.
/// Profiles that are not chosen are checked all the same. The file's text is kept in `arguments` too, so
/// that whoever loads it from those again, as a resumed run does, gets the same.
Config load_config(cli::Arguments& arguments, const cli::Rows& run_options);

/// The folder that `[run]` gives for `option`. Mistakes elsewhere in the file do not matter.
std::optional<std::string> named_folder(const ConfigOptions& options, const cli::Option& option);

}  // namespace coord::suite
