#include "coordinator/cli/cluster_command.hpp"

#include <algorithm>

#include "common/wire/listener.hpp"
#include "coordinator/cli/run_options.hpp"

namespace coord::commands {
namespace {

ExitCode make_key(const cli::Arguments& arguments) {
  const fs::path file =
      arguments.operands.empty() ? wire::default_key_file() : fs::path(arguments.operands.back());
  wire::create_key_files(file);
  fmt::print("{0}        for the coordinator\n{0}.agent  for agents; it cannot start a run\n",
             printable(file.string()));
  return ExitCode::success;
}

void tell(const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); }

struct RollCallOptions {
  Seconds wait{3};
  std::optional<int> nodes;
  LinkOptions link;

  cli::Table table() {
    const cli::Rows own{
        {"wait", "TIME", "How long to listen (default: 3s)", &wait},
        {"nodes", "N", "Stop once so many have answered; fewer exits 3", cli::Member(&nodes, 1)}};
    return cli::joined({{{"Roll call", own}}, link.table()});
  }
};

/// Listens as a run without room would, so the agents stay free.
std::vector<msg::Hello> call_roll(const RollCallOptions& options) {
  const Seconds deadline = monotonic_now() + options.wait;
  wire::Listener listener(wire::Address::parse(options.link.listen), load_key(options.link, tell));
  wire::LinkServer link_server(0, never);

  std::map<std::string, msg::Hello> answers;
  std::set<std::string> complaints;
  while (monotonic_now() < deadline && (!options.nodes || std::ssize(answers) < *options.nodes)) {
    wire::Listener::Incoming incoming = listener.wait({}, deadline - monotonic_now());
    std::vector<wire::LinkServerEvent> events;
    if (incoming.turned_away) events.emplace_back(*incoming.turned_away);
    for (const wire::Packet& packet : incoming.packets) link_server.receive(packet, monotonic_now(), events);
    listener.send(link_server.flush(monotonic_now()));
    for (wire::LinkServerEvent& event : events) {
      if (auto* agent = std::get_if<wire::StandingBy>(&event))
        answers[agent->agent] = std::move(agent->hello);
      const auto* turned_away = std::get_if<wire::TurnedAway>(&event);
      if (turned_away != nullptr && complaints.insert(turned_away->reason).second)
        tell("warning: " + turned_away->reason);
    }
  }
  std::vector<msg::Hello> agents;
  agents.reserve(answers.size());
  for (auto& [id, hello] : answers) agents.push_back(std::move(hello));
  std::ranges::sort(agents, {}, [](const msg::Hello& hello) { return hello.offer.name; });
  return agents;
}

std::string health_of(const msg::Hello& hello) {
  Strings faults;
  for (const auto& [device, reason] : hello.sick) faults.push_back(fmt::format("GPU {}: {}", device, reason));
  return faults.empty() ? "healthy" : join(faults, "; ");
}

ExitCode list_nodes(const cli::Arguments& arguments) {
  const auto options = cli::parse<RollCallOptions>(arguments);
  const std::vector<msg::Hello> agents = call_roll(options);
  std::size_t width = 4;
  for (const msg::Hello& agent : agents) width = std::max(width, agent.offer.name.size());
  const auto print_row = [&](const std::string& name, const std::string& gpus, const auto& slots,
                             const std::string& version, const std::string& health) {
    fmt::print("{}\n", printable(fmt::format("{:<{}}  {:<16}  {:>9}  {:<8}  {}", name, width, gpus, slots,
                                             version, health)));
  };
  if (!agents.empty()) print_row("NODE", "GPUS", "CPU SLOTS", "VERSION", "HEALTH");
  for (const msg::Hello& agent : agents) {
    print_row(agent.offer.name, describe_devices(agent.offer.devices), agent.offer.cpu_slots, agent.version,
              health_of(agent));
  }
  if (std::ssize(agents) >= options.nodes.value_or(1)) return ExitCode::success;
  tell(fmt::format("coord: {} answered. Agents that serve another run do not",
                   counted(agents.size(), "agent")));
  return ExitCode::incomplete;
}

}  // namespace

cli::Command keygen_command() {
  return {.name = "keygen",
          .summary = "Make a cluster key, and beside it one for agents",
          .operands = "[FILE]",
          .operands_help = "Where to write it (default: ~/.config/coord/cluster.key)",
          .examples = {"coord keygen cluster.key"},
          .run = make_key};
}

cli::Command nodes_command() {
  return {.name = "nodes",
          .summary = "List the standing agents that answer",
          .groups = cli::table_of<RollCallOptions>(),
          .examples = {"coord nodes", "coord nodes --nodes 4 --wait 2m"},
          .reads_environment = true,
          .run = list_nodes};
}

}  // namespace coord::commands
