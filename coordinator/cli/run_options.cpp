#include "coordinator/cli/run_options.hpp"

#include "common/cli/agent_options.hpp"
#include "coordinator/launch/launcher.hpp"
#include "coordinator/store/run_folder.hpp"
#include "coordinator/suite/config.hpp"
#include "coordinator/suite/suite.hpp"
#include "coordinator/terminal/console.hpp"

namespace coord::commands {
namespace {

cli::OptionGroup joined(cli::OptionGroup group, const std::vector<cli::Option>& more) {
  group.options.insert(group.options.end(), more.begin(), more.end());
  return group;
}

}  // namespace

std::vector<cli::Option> link_options() {
  return {{"listen", "HOST:PORT", "Where agents connect (default: every address, port 7464)"},
          {"key", "FILE", "The cluster's key (default: ~/.config/coord/cluster.key)"}};
}

std::vector<cli::Option> estimate_options() {
  return {
      {"state", "DIR", "Where history and runs are kept (default: .coord)"},
      {"history", "FILE", "Take estimates from coord's export, test-times.json, .test_durations or JUnit"},
      {"history-table", "ENV/CONFIG", "The table to take from a test-times.json"}};
}

cli::OptionGroup cluster_options() {
  return joined({"Cluster",
                 {{"nodes", "N", "Use N agents (default: one on this machine)"},
                  {"min-nodes", "N", "Start once so many have joined (default: all)"},
                  {"wait", "TIME", "How long to wait for agents (default: 10m)"},
                  {"node-timeout", "TIME", "Take a silent agent's work back after this (default: 30s)"},
                  {"sync", "", "Send the suite's folder to the agents"},
                  {"sync-also", "PATTERN", "With --sync, send these ignored or secret files too", 0,
                   cli::Arity::repeated}}},
                link_options());
}

std::vector<cli::OptionGroup> run_options() {
  std::vector<cli::OptionGroup> groups = suite::options();
  groups.push_back(cluster_options());
  groups.push_back(launch::options());
  groups.push_back(cli::offer_options());
  groups.push_back({"When to stop",
                    {{"keep-going", "", "Run everything, whatever fails (default)"},
                     {"fail-fast", "", "Stop at the first failure", 'x'},
                     {"max-failures", "N", "Stop after N failures"},
                     {"run-timeout", "TIME", "Stop the whole run after this"},
                     {"repeat", "N", "Run each test N times; it fails if any of them does"},
                     {"dry-run", "", "Print the plan and its forecast, and run nothing"}}});
  groups.push_back(
      joined({"Files",
              {{"out", "DIR", "Where the reports go (default: .coord/runs/<id>, linked as .coord/latest)"},
               {"junit-locations", "", "Add each case's file and line to junit.xml"}}},
             estimate_options()));
  groups.push_back(terminal::options());
  return groups;
}

fs::path state_folder_of(const cli::Arguments& arguments) {
  return store::state_folder(suite::named_folder(arguments, "state"));
}

wire::ClusterKey load_key(const cli::Arguments& arguments,
                          const std::function<void(const std::string&)>& say) {
  const fs::path file = arguments.text("key").value_or(wire::default_key_file());
  if (!arguments.has("key") && !fs::exists(file)) {
    wire::create_key_files(file);
    say(fmt::format("Created the cluster key {0}. Agents on other machines need a copy of {0}.agent.",
                    file.string()));
  }
  wire::ClusterKey key = wire::ClusterKey::load(file);
  if (const auto exposure = wire::key_exposure(file)) say("warning: " + *exposure);
  return key;
}

}  // namespace coord::commands
