#pragma once

#include <functional>
#include <optional>

#include "common/wire/listener.hpp"
#include "coordinator/cli/run_options.hpp"

namespace coord::commands {

/// The agents of one command, as the cluster options describe them: the socket, the sessions, and the
/// processes that start them.
class AgentPool {
 public:
  using Say = std::function<void(const std::string&)>;

  /// Checks the options, which must outlive it, and takes the port, but starts nothing. Throws an `Error`.
  AgentPool(const RunOptions& options, Say say);

  /// Starts the agents with `offer` on their command lines, or else says how to and enters the queue as the
  /// run `id`, which began at the Unix time `since`. Throws an `Error`.
  void start(const Strings& offer, NodeId first_node, const std::string& id, Seconds since);
  /// Stays until the agents have heard that it is over, or they would wait for their timeout. The link
  /// server's clock counts from `origin`.
  void see_off(Seconds origin);

  wire::Listener& listener() { return *listener_; }
  /// These two are there after `start`.
  wire::LinkServer& link_server() { return *link_server_; }
  launch::Launcher& launcher() { return *launcher_; }

 private:
  const RunOptions& options_;
  Say say_;
  launch::Kind kind_;
  int nodes_;
  Seconds node_timeout_;
  std::optional<TempFolder> socket_folder_;
  std::optional<wire::ClusterKey> key_;
  std::optional<wire::Listener> listener_;
  std::optional<wire::LinkServer> link_server_;
  std::unique_ptr<launch::Launcher> launcher_;
};

}  // namespace coord::commands
