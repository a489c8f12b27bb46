#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/cli/options.hpp"
#include "common/wire/address.hpp"

/// Starts the agents of a run: beside `coord`, or through ssh, Slurm or Kubernetes.
namespace coord::launch {

enum class Kind {
  plain,  ///< Neither `--nodes` nor `--launcher`: one agent with the whole machine.
  none,   ///< `--nodes` alone: someone else starts the agents.
  local,
  ssh,
  slurm,
  kubernetes,
};

struct LaunchOptions {
  std::optional<int> nodes;
  std::optional<Kind> launcher;
  cli::Given<Strings> hosts;
  cli::Given<std::string> host_file;
  cli::Given<Strings> ssh_args;
  cli::Given<Strings> srun_args;
  cli::Given<std::string> image;
  cli::Given<fs::path> pod_template;
  cli::Given<std::string> advertise;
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
  wire::Address listening;
};

struct NodeCount {
  int least = 1;  ///< So many are asked for together, since the run cannot start with fewer.
  int most = 1;
};

/// When a queue granted a machine and when it takes it away, by `monotonic_now`.
struct Grant {
  Seconds since{};
  Seconds until = never;
};

/// Owns the agents that it starts. They end with it, and with this process however that ends.
class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  /// One of them is readable when there may be news. Any other call may change the list.
  virtual std::vector<int> descriptors() const = 0;
  /// Never blocks.
  virtual std::vector<LaunchEvent> take_events() = 0;

  /// Whether some agents wait for their turn in a queue.
  virtual bool queueing() const = 0;
  /// The agents that have not ended, joined or not. Nothing for `Kind::none`, where any number may come.
  virtual std::optional<int> agents_left() const = 0;
  /// What keeps the missing agents away, if that is known.
  virtual std::string obstacle() const { return {}; }
  virtual std::optional<Grant> grant_of(const std::string& /*agent*/) const { return std::nullopt; }

  /// Whether a machine goes back to a queue when its agent ends. Only then do the next three do anything.
  virtual bool is_elastic() const { return false; }
  /// The run has told this agent to end.
  virtual void on_given_back(const std::string& /*agent*/) {}
  /// Asks for a machine in the place of one that was given back or whose time ran out.
  virtual void replace(const std::string& /*agent*/) {}
  /// Stops asking for the machines that have not been granted, until the next `replace`.
  virtual void withdraw_requests() {}
};

/// Does not wait for the agents, which get `offer` on their command lines. Starts none for `Kind::none`.
/// Throws an `Error`.
std::unique_ptr<Launcher> start_launcher(const LaunchOptions& options, NodeCount nodes, const Strings& offer,
                                         const CoordinatorContact& contact);

}  // namespace coord::launch
