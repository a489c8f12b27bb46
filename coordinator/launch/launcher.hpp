#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/cli/options.hpp"
#include "common/wire/address.hpp"

/// Starts the agents of a run: beside `coord`, through ssh or through Slurm.
namespace coord::launch {

enum class Kind {
  plain,  ///< Neither `--nodes` nor `--launcher`: one agent with the whole machine.
  none,   ///< `--nodes` alone: someone else starts the agents.
  local,
  ssh,
  slurm,
};

struct LaunchOptions {
  std::optional<int> nodes;
  std::optional<Kind> launcher;
  cli::Given<Strings> hosts;
  cli::Given<std::string> host_file;
  cli::Given<Strings> ssh_args;
  cli::Given<Strings> srun_args;
  cli::Given<std::string> agent;
  cli::Given<std::string> workdir;

  cli::Table table();
};

/// Throws an `Error` if an option belongs to another launcher.
Kind chosen_kind(const LaunchOptions& options);

/// Whether its agents run on this machine, and so need neither a port nor a key.
constexpr bool is_local(Kind kind) { return kind == Kind::plain || kind == Kind::local; }

/// `--nodes`, or else the number of hosts, the size of the Slurm allocation, or 1.
int node_count(const LaunchOptions& options);

/// Where others reach a coordinator that listens on `listening`: for all interfaces, this machine's name
/// and then its addresses; otherwise just that address.
std::vector<wire::Address> reachable_addresses(const wire::Address& listening);

/// Something to show the user.
struct Notice {
  std::string line;
};

/// An agent is gone, or ssh or srun failed to start it. Agents also end, with `failed` unset, once they are
/// sent `End`.
struct AgentEnded {
  std::string name;  ///< "srun" for agents that never got a node.
  bool failed = false;
  bool bad_usage = false;
  std::string last_line;  ///< One line, never empty: what it last printed, or else how it ended.
};

using LaunchEvent = std::variant<Notice, AgentEnded>;

/// Where the agents find their coordinator.
struct CoordinatorContact {
  std::vector<wire::Address> addresses;
  std::string agent_key;  ///< `ClusterKey::agent_text()`. Empty for a private socket.
};

class Starter;

/// Owns the agents that it starts. They end with it, and with this process however that ends.
class Launcher {
 public:
  /// Does not wait for the agents, which get `offer` on their command lines. Starts none for `Kind::none`.
  /// Throws an `Error`.
  Launcher(const LaunchOptions& options, int nodes, const Strings& offer, const CoordinatorContact& contact);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  /// One of them is readable when there may be news. The list changes with each `take_events`.
  std::vector<int> descriptors() const;
  /// Never blocks.
  std::vector<LaunchEvent> take_events();

  /// Whether Slurm has yet to grant the nodes.
  bool queueing() const;
  /// The agents that have not ended, joined or not. Nothing for `Kind::none`, where any number may come.
  std::optional<int> agents_left() const;

 private:
  std::vector<std::unique_ptr<Starter>> starters_;
};

}  // namespace coord::launch
