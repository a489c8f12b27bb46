#pragma once

#include <set>
#include <string>

#include "coordinator/schedule/failure_streaks.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"
#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// The fault by which a GPU of this machine was taken out of service, under whichever agent or coordinator.
const event::Fault* retirement_of(const RunRecord& run, const Offer& offer, const Device& device);

/// Takes sick GPUs out of service and rests those that were reset, and has what they hit run again.
class GpuHealth {
 public:
  GpuHealth(SchedulerState& state, OutcomeRecorder& recorder) : state_(state), recorder_(recorder) {}

  void on_node_added(NodeId node);
  void on_node_removed(NodeId node);
  void on_health(Resource resource, msg::Health health, const std::string& reason, Seconds now);
  /// For an attempt that has left the scheduler, after the outcome recorder has closed it.
  void on_closed(const Attempt& attempt, AttemptEnd how, Seconds now);
  /// Lets suspected GPUs work again, for when nothing else can. Returns whether there were any.
  bool drop_cross_checks();
  /// The same for those that were retired on suspicion alone, where waiting work fits no others.
  bool use_retired_suspects();

 private:
  void note_samples(const Attempt& attempt, AttemptEnd how);
  void weigh_attempt(const Attempt& attempt);
  void open_cross_check(Resource resource, const Needs& needs);
  void clear_streak(Resource resource);
  void on_reset(Resource resource, const std::string& reason);
  void retire(Resource resource, event::Fault fault);
  void take_out_of_service(Resource resource);
  std::string name_of(Resource resource) const;
  void take_back_failure(const std::vector<TestRef>& victims);

  SchedulerState& state_;
  OutcomeRecorder& recorder_;
  FailureStreaks streaks_;
  std::set<NodeId> nodes_;
  Resources in_cross_check_;
  Resources retired_suspects_;
};

}  // namespace coord::schedule
