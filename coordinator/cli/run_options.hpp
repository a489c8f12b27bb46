#pragma once

#include "common/cli/agent_options.hpp"
#include "common/wire/key.hpp"
#include "coordinator/cluster/gpu_choice.hpp"
#include "coordinator/launch/launcher.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/suite/suite.hpp"
#include "coordinator/terminal/settings.hpp"

namespace coord::commands {

struct LinkOptions {
  std::string listen = "*";
  std::optional<std::string> key;

  cli::Table table();
};

struct ClusterOptions {
  cli::Given<int> min_nodes;
  Seconds wait = std::chrono::minutes(10);
  cli::Given<Strings> require;
  int priority = 0;
  cli::Given<Seconds> node_timeout;
  bool sync = false;
  Strings sync_also;
  LinkOptions link;

  cli::Table table();
  /// How many of `nodes` must join. Throws an `Error` if that is more than all.
  int least_of(int nodes) const;
};

struct StopOptions {
  cli::Given<bool> keep_going;
  cli::Given<bool> fail_fast;
  cli::Given<int> max_failures;
  Seconds run_timeout = never;
  int repeat = 1;
  bool dry_run = false;

  cli::Table table();
  /// Zero for none.
  int failure_limit() const;
};

struct EstimateOptions {
  std::optional<std::string> state;
  std::optional<std::string> history;
  std::optional<std::string> history_table;

  cli::Table table();
};

/// All options of `coord run`. A `[run]` table may set any of them.
struct RunOptions {
  suite::SuiteOptions suite;
  launch::LaunchOptions launch;
  ClusterOptions cluster;
  cli::OfferOptions offer;
  StopOptions stop;
  std::optional<std::string> out;
  report::ReportOptions report;
  EstimateOptions estimates;
  terminal::TerminalOptions terminal;

  cli::Table table();
};

enum class Reach { as_asked, this_machine };

/// Fills the `[run]` defaults of coord.toml into `arguments`, parses those into `options`, and gives the
/// suite. Throws an `Error` for all that can be found wrong without an agent.
suite::Suite load_suite(cli::Arguments& arguments, RunOptions& options, Reach reach);

/// `named`, or else the state folder that `coord run` would use here.
fs::path state_folder_of(const std::optional<std::string>& named, const suite::ConfigOptions& config = {});

/// The key of `--key`, or else the default one, which is created if there is none. Tells `say` of both that
/// and of a key that others can read.
wire::ClusterKey load_key(const LinkOptions& link, const std::function<void(const std::string&)>& say);

/// The options for GPUs count only for standing agents, since the others are started with them.
cluster::AgentChoice agent_choice(const RunOptions& options);

}  // namespace coord::commands
