#pragma once

#include <vector>

#include "coordinator/schedule/scheduler_state.hpp"

/// Which nodes the remaining work has a use for.
namespace coord::schedule {

/// How soon a node that was let go can be had again. One that is slow to return is kept on a guess.
enum class Comeback { slow, quick };

/// The idle nodes that no waiting job fits, that no running file will be split onto, and that no retry
/// needs as its other place. The last node stays, unless only its time is running out.
std::vector<NodeId> unneeded_nodes(const SchedulerState& state, Comeback comeback, Seconds now);

/// Whether a new stay of a node that has left would take work that no other can, or enough to be worth
/// asking for.
bool is_missed(const SchedulerState& state, NodeId node, Seconds now);

}  // namespace coord::schedule
