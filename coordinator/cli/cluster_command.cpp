#include "coordinator/cli/cluster_command.hpp"

#include <algorithm>

#include "common/wire/listener.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/terminal/style.hpp"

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

/// The cells of a line, by `headings`.
using Row = Strings;
const Row headings{"NODE", "GPUS", "CPU SLOTS", "VERSION", "RUN", "LABELS", "HEALTH"};

Row row_of(const wire::AgentSeen& agent) {
  const Offer& offer = agent.hello.offer;
  Strings labels;
  for (const auto& [key, value] : offer.labels) labels.push_back(fmt::format("{}={}", key, value));
  Strings health;
  if (agent.presence.draining) health.emplace_back("draining");
  for (const auto& [device, reason] : agent.hello.sick)
    health.push_back(fmt::format("GPU {}: {}", device, reason));
  return {offer.name,
          describe_devices(offer.devices),
          std::to_string(offer.cpu_slots),
          agent.hello.version,
          agent.presence.serving.id.empty() ? "free" : wire::describe_run(agent.presence.serving),
          labels.empty() ? "-" : join(labels, ","),
          health.empty() ? "healthy" : join(health, "; ")};
}

Row row_of(const wire::OtherVersion& agent) {
  return {agent.name,
          "-",
          "-",
          agent.release,
          "-",
          "-",
          fmt::format("speaks protocol version {}", agent.protocol)};
}

struct Answers {
  std::map<std::string, wire::AgentSeen> agents;
  std::map<std::string, wire::OtherVersion> of_other_versions;
};

/// Listens as a run without room would, so it disturbs neither agents nor runs.
Answers call_roll(const RollCallOptions& options) {
  const Seconds deadline = monotonic_now() + options.wait;
  wire::Listener listener(wire::Address::parse(options.link.listen), load_key(options.link, tell),
                          wire::ServedBy::standing_agents);
  wire::LinkServer link_server(0, never);

  Answers answers;
  std::set<std::string> complaints;
  while (monotonic_now() < deadline && (!options.nodes || std::ssize(answers.agents) < *options.nodes)) {
    const wire::Listener::Incoming incoming = listener.wait({}, deadline - monotonic_now());
    for (wire::LinkServerEvent& event : incoming.pass_to(link_server, monotonic_now())) {
      if (const auto* agent = std::get_if<wire::AgentSeen>(&event)) answers.agents[agent->agent] = *agent;
      const auto* turned_away = std::get_if<wire::TurnedAway>(&event);
      if (turned_away == nullptr || !complaints.insert(turned_away->reason).second) continue;
      tell("warning: " + turned_away->reason);
      if (const auto& agent = turned_away->agent; agent && !agent->name.empty())
        answers.of_other_versions[agent->name] = *agent;
    }
    listener.send(link_server.flush(monotonic_now()));
  }
  return answers;
}

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(headings.size());
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], terminal::width_of(terminal::one_line(row[column])));
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += terminal::pad_end(terminal::one_line(row[column]), widths[column] + 2);
    fmt::print("{}\n", printable(trim(line)));
  }
}

ExitCode list_nodes(const cli::Arguments& arguments) {
  const auto options = cli::parse<RollCallOptions>(arguments);
  const Answers answers = call_roll(options);
  std::vector<Row> rows;
  std::set<wire::Claim, decltype(&wire::goes_before)> claims(wire::goes_before);
  for (const auto& [id, agent] : answers.agents) {
    rows.push_back(row_of(agent));
    for (const wire::Claim& claim : agent.presence.claims) {
      if (claim.demand == wire::Demand::wanted) claims.insert(claim);
    }
  }
  for (const auto& [name, agent] : answers.of_other_versions) rows.push_back(row_of(agent));
  std::ranges::sort(rows);
  if (!rows.empty()) rows.insert(rows.begin(), headings);
  print_table(rows);
  Strings waiting;
  for (const wire::Claim& claim : claims) waiting.push_back(wire::describe_run(claim.run));
  if (!waiting.empty()) fmt::print("\nWaiting for agents, in order: {}\n", printable(join(waiting, ", ")));

  if (std::ssize(answers.agents) >= options.nodes.value_or(1)) return ExitCode::success;
  tell(fmt::format("coord: {} answered", counted(answers.agents.size(), "agent")));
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
          .summary = "List the standing agents, and the run that each serves",
          .groups = cli::table_of<RollCallOptions>(),
          .examples = {"coord nodes", "coord nodes --nodes 4 --wait 2m"},
          .reads_environment = true,
          .run = list_nodes};
}

}  // namespace coord::commands
