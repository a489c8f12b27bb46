#pragma once

#include <map>
#include <vector>

#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// The run cannot give a true verdict as it is set up.
struct Refusal : Error {
  using Error::Error;
};

/// Joins the jobs whose files must share a pytest session. A job learns of its ties only when it starts, so
/// it waits here until every other has started too.
class Sessions {
 public:
  explicit Sessions(SchedulerState& state) : state_(state) {}

  void hold(JobId job, std::vector<SessionTie> ties) { held_[job] = std::move(ties); }
  bool holds(JobId job) const { return held_.contains(job); }
  bool holds_any() const { return !held_.empty(); }

  /// Queues a job for each session, once no other job can ask to join. Returns whether it did.
  /// Throws a `Refusal` if files that must share a session cannot.
  bool release();

 private:
  using Members = std::vector<JobId>;

  bool all_jobs_have_spoken();
  std::vector<Members> group() const;
  void start(const Members& members, const std::map<std::string, Members>& leaders_by_tie);

  SchedulerState& state_;
  std::map<JobId, std::vector<SessionTie>> held_;
  JobId spoken_ = 0;  ///< The jobs before it are known to have their ties here, or none.
};

}  // namespace coord::schedule
