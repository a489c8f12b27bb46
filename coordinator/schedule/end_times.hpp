#pragma once

#include <map>
#include <optional>
#include <set>

#include "coordinator/schedule/work_item.hpp"

namespace coord::schedule {

class SchedulerState;

/// How long a node can stay.
struct Tenure {
  Seconds time_left = never;
  bool renewable = false;  ///< Another like it can be asked for.
};

/// Keeps work off nodes whose allocation ends before that work would.
class EndTimes {
 public:
  explicit EndTimes(SchedulerState& state) : state_(state) {}

  void on_node_added(NodeId node, Tenure tenure, Seconds now);
  /// Warns of a job that is started although no allocation lasts long enough.
  void on_assigned(const WorkItem& item, NodeId node, Seconds now);

  /// Until when a node must stay to be given the item. One that no allocation could hold goes to the node
  /// that stays longest: its history may be wrong, and the tests that end in time keep their results.
  Seconds needed_until(const WorkItem& item, Seconds now) const;
  bool allows(const WorkItem& item, NodeId node, Seconds now) const;
  /// Whether it would, had the node's allocation only just begun.
  bool would_allow_anew(const WorkItem& item, NodeId node, Seconds now) const;
  bool has_run_out(NodeId node, Seconds now) const;
  bool any() const { return !spans_.empty(); }

 private:
  Seconds time_needed(const WorkItem& item, Seconds now) const;

  SchedulerState& state_;
  std::map<NodeId, Seconds> spans_;  ///< What each node with a limit had left when it joined.
  Seconds renewed_span_{};           ///< What a new allocation would have.
  std::set<JobId> warned_of_;
};

}  // namespace coord::schedule
