#pragma once

#include <map>
#include <optional>
#include <set>

#include "common/wire/link_server.hpp"
#include "coordinator/cluster/run_io.hpp"
#include "coordinator/schedule/adoption.hpp"

namespace coord::cluster {

/// The first step of a resumed run: asks the agents of the coordinator that died for the results which they
/// have kept, and waits a moment for those that have not come yet.
class Handovers {
 public:
  Handovers(const Settings& settings, const RunRecord& run, wire::LinkServer& link_server, RunIo& host,
            schedule::Sink& sink, Seconds now);

  bool awaits(const msg::Hello& hello) const { return earlier_node(hello).has_value(); }
  void on_hello(NodeId node, const msg::Hello& hello, Seconds now);
  /// Returns whether the message was part of a handover. Throws an `Error` for one that was not asked for.
  bool take(NodeId node, msg::ToCoordinator& message, Seconds now);

  /// Returns whether the run may go on. No attempt of the earlier coordinator is open then.
  bool advance(Seconds now);
  Seconds deadline() const { return adoption_ ? deadline_ : never; }

 private:
  std::optional<NodeId> earlier_node(const msg::Hello& hello) const;

  const RunRecord& run_;
  wire::LinkServer& link_server_;
  RunIo& io_;
  std::optional<schedule::Adoption> adoption_;
  std::map<NodeId, NodeId> asked_;  ///< For each, the node that it was.
  std::set<NodeId> sending_;
  Seconds deadline_;
};

}  // namespace coord::cluster
