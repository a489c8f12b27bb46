#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/cluster/admission.hpp"
#include "coordinator/cluster/standing_agents.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::cluster {

/// An agent that is to leave the run, though it has done nothing wrong.
struct Release {
  NodeId node = 0;
  std::string reason;  ///< For the agent's log.
  bool may_return = true;
};
using Releases = std::vector<Release>;

/// Decides which of its agents a run keeps, and which it asks for again. It tells the scheduler and the
/// launcher what they need to know beforehand; the caller must carry out each `Release` at once.
/// A `scheduler` is null until the work has started.
class AgentRetention {
 public:
  AgentRetention(const Settings& settings, const RunRecord& run, const Admission& admission,
                 const StandingAgents& standing, RunIo& io)
      : settings_(settings), run_(run), admission_(admission), standing_(standing), io_(io) {}

  /// The draining agents whose jobs have ended. The other draining ones get no more.
  Releases drained(schedule::Scheduler* scheduler);
  /// While it cannot go on, a run keeps no agent from one that goes before it. So none waits for another.
  Releases wanted_ahead(schedule::Scheduler* scheduler);
  /// An agent that was invited takes the place of the one with the fewest GPUs, once that is idle.
  Releases displaced(const schedule::Scheduler& scheduler) const;
  /// Those that the remaining work cannot use.
  Releases unneeded(schedule::Scheduler& scheduler, Seconds now);
  /// Machines that are granted when the run has already given back their like. They need not prepare first.
  Releases latecomers(const schedule::Scheduler& scheduler);

  /// For a node that has worked for the run, and has left it.
  void on_left(NodeId node);
  /// No other is asked for in its place.
  void on_sent_away(NodeId node) { replaceable_.erase(node); }
  /// Asks again for one node that has left and is missed. Returns whether there was any.
  bool replace_missed(const schedule::Scheduler& scheduler, Seconds now);

 private:
  const Offer& offer_of(NodeId node) const { return admission_.members().at(node).hello.offer; }
  Release give_back(NodeId node);

  const Settings& settings_;
  const RunRecord& run_;
  const Admission& admission_;
  const StandingAgents& standing_;
  RunIo& io_;
  std::set<NodeId> replaceable_;  ///< They worked and have left, and nobody was asked for another yet.
  /// Set while a node of so many GPUs, as many as any other has, would find nothing to do.
  std::optional<std::size_t> surplus_gpus_;
};

}  // namespace coord::cluster
