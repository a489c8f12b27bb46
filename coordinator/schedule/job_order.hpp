#pragma once

#include <optional>
#include <set>
#include <vector>

#include "coordinator/schedule/node_groups.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"

namespace coord::schedule {

/// Lets the work of a job with predecessors into the backlog once they have ended, and only for the node
/// that it has to share with them.
class JobOrder {
 public:
  JobOrder(SchedulerState& state, OutcomeRecorder& recorder) : state_(state), recorder_(recorder) {}

  NodeGroups& groups() { return groups_; }
  /// Queues the work that is due, or gives it its outcome if it must not run.
  void release(Seconds now);
  /// Adds all that is linked to the jobs, which are about to start from the beginning, and drops their work.
  void restart(std::set<JobId>& jobs);

 private:
  void review(JobId job, Seconds now);
  /// Its outcome, if it must not run.
  std::optional<Result> obstacle_to(JobId job) const;

  SchedulerState& state_;
  OutcomeRecorder& recorder_;
  NodeGroups groups_{state_};
};

}  // namespace coord::schedule
