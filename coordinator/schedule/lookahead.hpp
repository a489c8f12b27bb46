#pragma once

#include <set>

#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// Sends a slot its next job just before it needs one, so that it never waits for the coordinator. Any
/// sooner, and a long job could be stuck behind another while other slots idle.
class Lookahead {
 public:
  explicit Lookahead(SchedulerState& state) : state_(state) {}

  /// Called when an attempt starts, and when it begins a test.
  void on_progress(const Attempt& attempt, Seconds now);
  void on_job_ran(const Attempt& attempt, Seconds took);

  /// Sends jobs ahead, and recalls those that would be better off elsewhere.
  void advance(Seconds now);

 private:
  void send_ahead(Attempt& leader, Seconds now);
  void recall(Seconds now);

  SchedulerState& state_;
  std::set<AttemptId> nearly_done_;
  std::set<AttemptId> sent_ahead_;
  Seconds usual_time_ = never;  ///< Of recent jobs without history.
};

}  // namespace coord::schedule
