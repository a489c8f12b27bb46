#pragma once

#include "common/cli/options.hpp"

namespace coord::suite {

/// What is needed to read coord.toml.
struct ConfigOptions {
  std::optional<std::string> config;
  cli::Given<Strings> profiles;
  cli::Given<std::string> root;

  cli::Table table();
};

struct SuiteOptions : ConfigOptions {
  cli::Given<std::string> python;
  cli::Given<Strings> preload;
  cli::Given<bool> cold;
  cli::Given<Seconds> timeout;
  cli::Given<int> retries;
  cli::Given<Strings> env;
  bool coverage = false;

  cli::Given<Strings> include;
  cli::Given<Strings> exclude;
  cli::Given<Strings> k;
  cli::Given<Strings> m;
  cli::Given<std::string> first;
  cli::Given<std::string> last;
  cli::Given<Strings> bring_to_front;
  cli::Given<std::string> changed_first;
  bool last_failed = false;
  cli::Given<Strings> only_skipped;
  cli::Given<Strings> no_skips;
  cli::Given<Strings> no_quarantine;
  std::optional<cli::Part> shard;

  cli::Table table();
};

}  // namespace coord::suite
