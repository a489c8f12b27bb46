#pragma once

#include <vector>

#include "coordinator/schedule/joined_sessions.hpp"
#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// How soon a node that was let go can be had again. One that is slow to return is kept on a guess.
enum class Comeback { slow, quick };

/// Tells which nodes the remaining work has a use for: those in the run, those that have left it, and agents
/// that could join. It changes nothing.
class NodeNeeds {
 public:
  NodeNeeds(const SchedulerState& state, const Sessions& sessions) : state_(state), sessions_(sessions) {}

  bool is_at_work(NodeId node) const;
  /// The idle nodes that no waiting job fits, that no running file will be split onto, and that no retry
  /// needs as its other place. The last node stays, unless only its time is running out.
  std::vector<NodeId> unneeded(Seconds now, Comeback comeback = Comeback::slow) const;

  /// Whether a new stay of a node that has left would take work that no other can, or enough to be worth
  /// asking for.
  bool misses(NodeId node, Seconds now) const;
  /// Whether any waiting work would fit a node that has left, or a device that is occupied.
  bool could_go_on_later() const;

  /// Whether an agent that is not in the run may take any waiting work, or save a running file more time than
  /// it takes to join.
  bool has_work_for(const Offer& offer, Seconds time_to_join, Seconds now) const;
  /// Whether it may take waiting work that fits none of the present nodes.
  bool has_work_only_for(const Offer& offer) const;
  /// Whether jobs with `gpus = "auto"` run on CPUs, since no node has had a GPU.
  bool lacks_gpus() const;

 private:
  const SchedulerState& state_;
  const Sessions& sessions_;
};

}  // namespace coord::schedule
