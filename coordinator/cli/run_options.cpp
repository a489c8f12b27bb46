#include "coordinator/cli/run_options.hpp"

#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/config/config.hpp"

namespace coord::commands {

cli::Table LinkOptions::table() {
  return {{"Link",
           {{"listen", "HOST:PORT",
             "Where agents connect (default: *:7464); further runs take the next ports", &listen},
            {"key", "FILE", "The cluster's key (default: ~/.config/coord/cluster.key)", &key}}}};
}

cli::Table ClusterOptions::table() {
  const cli::Rows own{
      {"min-nodes", "N", "Start once so many have joined (default: all)", cli::Member(&min_nodes, 1)},
      {"wait", "TIME", "How long to wait for agents (default: 10m)", &wait},
      {"require", "KEY=VALUE", "Use only agents with this label; * is a wildcard", &require},
      {"priority", "N", "Among runs that wait for standing agents, the highest goes first (default: 0)",
       cli::Member(&priority, -1'000'000)},
      {"node-timeout", "TIME", "Take a silent agent's work back after this (default: 30s)", &node_timeout},
      {"sync", "", "Send the suite's folder to the agents", &sync},
      {"sync-also", "PATTERN", "With --sync, send these ignored or secret files too", &sync_also},
  };
  return cli::joined({{{"Cluster", own}, {"Cluster", cli::rows_in(link.table())}}});
}

int ClusterOptions::least_of(int nodes) const {
  if (min_nodes.value > nodes)
    min_nodes.refuse(fmt::format("at most the {} of the run", counted(nodes, "node")));
  return min_nodes.is_set() ? min_nodes.value : nodes;
}

cli::Table StopOptions::table() {
  return {{"When to stop",
           {{"keep-going", "", "Run everything, whatever fails (default)", &keep_going},
            {"fail-fast", "", "Stop at the first failure", &fail_fast, 'x'},
            {"max-failures", "N", "Stop after N failures", cli::Member(&max_failures, 1)},
            {"run-timeout", "TIME", "Stop the whole run after this", &run_timeout},
            {"repeat", "N", "Run each test N times; it fails if any of them does", cli::Member(&repeat, 1)},
            {"dry-run", "", "Print the plan and its forecast, and run nothing", &dry_run}}}};
}

int StopOptions::failure_limit() const {
  // The three are one setting, so any of them on the command line overrides the defaults of all.
  const bool any_typed = keep_going.is_from_command_line() || fail_fast.is_from_command_line() ||
                         max_failures.is_from_command_line();
  const auto holds = [&](const auto& option) {
    return option.value && option.is_from_command_line() == any_typed;
  };
  if (holds(keep_going)) return 0;
  return holds(max_failures) ? max_failures.value : holds(fail_fast) ? 1 : 0;
}

cli::Table EstimateOptions::table() {
  return {{"History",
           {{"state", "DIR", "Where history and runs are kept (default: .coord)", &state},
            {"history", "FILE",
             "Take estimates from coord's export, test-times.json, .test_durations or JUnit", &history},
            {"history-table", "ENV/CONFIG", "The table to take from a test-times.json", &history_table}}}};
}

cli::Table RunOptions::table() {
  const cli::Rows own{
      {"out", "DIR", "Where the reports go (default: .coord/runs/<id>, linked as .coord/latest)", &out}};
  return cli::joined({suite.table(),
                      launch.table(),
                      cluster.table(),
                      offer.table(),
                      stop.table(),
                      {{"Files", own}},
                      report.table(),
                      {{"Files", cli::rows_in(estimates.table())}},
                      terminal.table()});
}

suite::Suite load_suite(cli::Arguments& arguments, RunOptions& options, Reach reach) {
  suite::Config config = suite::load_config(arguments, cli::rows_in(cli::table_of<RunOptions>()));
  if (reach == Reach::this_machine) {
    for (const cli::Option& option :
         cli::rows_in(cli::joined({options.launch.table(), options.cluster.table()})))
      arguments.options.erase(option.name);
  }
  options = cli::parse<RunOptions>(arguments);
  return {std::move(config), options.suite, arguments.operands, arguments.after_dashes};
}

fs::path state_folder_of(const std::optional<std::string>& named, const suite::ConfigOptions& config) {
  return store::state_folder(named ? named : suite::named_folder(config, cli::row(&EstimateOptions::state)));
}

wire::ClusterKey load_key(const LinkOptions& link, const std::function<void(const std::string&)>& say) {
  const fs::path file = link.key.value_or(wire::default_key_file());
  if (!link.key && !fs::exists(file)) {
    wire::create_key_files(file);
    say(fmt::format("Created the cluster key {0}. Agents on other machines need a copy of {0}.agent.",
                    file.string()));
  }
  wire::ClusterKey key = wire::ClusterKey::load(file);
  if (const auto exposure = wire::key_exposure(file)) say("warning: " + *exposure);
  return key;
}

cluster::AgentChoice agent_choice(const RunOptions& options) {
  cluster::AgentChoice choice{.labels = cli::label_values(options.cluster.require)};
  if (launch::chosen_kind(options.launch) != launch::Kind::none) return choice;
  const cli::OfferOptions& offer = options.offer;
  choice.architectures = offer.architectures;
  choice.one_per_architecture = offer.one_per_arch;
  Strings words;
  if (offer.devices.is_set()) {
    choice.numbers = offer.devices.value;
    words.push_back("--devices " + offer.devices.texts.back());
  }
  for (const std::string& pattern : choice.architectures) words.push_back("--arch " + pattern);
  choice.spelling = join(words, " ");
  return choice;
}

}  // namespace coord::commands
