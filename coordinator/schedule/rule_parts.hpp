#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// Holds back the jobs for tests that a rule sets apart, until the file's main job has collected and can tell
/// whether there are any. That is only done where both would collect the same tests.
class RuleParts {
 public:
  explicit RuleParts(SchedulerState& state);

  bool holds(JobId job) const { return held_.contains(job); }
  bool empty() const { return held_.empty(); }
  /// The jobs that have ended without a process on the word of this one.
  std::vector<JobId> spared_by(JobId main) const;

  /// Ends the job's parts that have no test, and lets the others go.
  void on_collected(const Attempt& main, const msg::Collected& collected);
  /// Lets the job's parts go, since it will not tell.
  void on_untold(JobId main);
  /// Those that are to be queued now.
  std::vector<JobId> take_due();

 private:
  void decide(JobId main, const std::function<bool(JobId part)>& may_have_tests);
  void let_go(JobId part);

  SchedulerState& state_;
  std::map<JobId, std::vector<JobId>> parts_;  ///< By main job.
  std::set<JobId> held_;
  std::set<JobId> undecided_;
  std::vector<JobId> due_;
  std::deque<JobId> wide_;  ///< They have tests, and wait until their place is free.
};

}  // namespace coord::schedule
