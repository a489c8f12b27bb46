#pragma once

#include <optional>
#include <vector>

#include "coordinator/schedule/failure_limits.hpp"
#include "coordinator/schedule/gathering.hpp"
#include "coordinator/schedule/gpu_health.hpp"
#include "coordinator/schedule/job_order.hpp"
#include "coordinator/schedule/joined_sessions.hpp"
#include "coordinator/schedule/lookahead.hpp"
#include "coordinator/schedule/node_needs.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"
#include "coordinator/schedule/rule_parts.hpp"
#include "coordinator/schedule/scheduler_state.hpp"
#include "coordinator/schedule/splitter.hpp"
#include "coordinator/schedule/taker_planner.hpp"
#include "coordinator/schedule/waiting_reasons.hpp"

namespace coord::schedule {

struct Policy {
  int repeat = 1;
  int max_failures = 0;  ///< 0 for no limit.
};

/// Decides what runs where. It does no I/O and reads no clock, so a live run, a forecast and the fault
/// simulation all drive this code. Tell it what happened, then call `advance`.
class Scheduler {
 public:
  /// Takes up whatever the planned run has left to do. An `Adoption` must have closed its open attempts.
  Scheduler(const RunRecord& run, Sink& sink, std::vector<Estimate> estimates, Policy policy = {});

  /// The node must be in the record. One that is twice as fast has a `speed` of 2.
  void add_node(NodeId node, double speed = 1);
  /// For a node that was just added, and cannot stay for ever.
  void limit_node(NodeId node, Tenure tenure, Seconds now) {
    state_.end_times.on_node_added(node, tenure, now);
  }
  /// It finishes what it has started, and gets no more.
  void drain_node(NodeId node) { state_.pool.remove(node); }
  /// Call this before an idle node is removed that the run has not lost, but has no use for.
  void let_go(NodeId node) { state_.pool.let_go(node); }
  /// Its work goes back to the backlog.
  void remove_node(NodeId node, AttemptEnd how, Seconds now);

  /// For the messages about attempts and devices. Throws an `Error` for one that breaks the protocol.
  void on_message(NodeId node, msg::ToCoordinator message, Seconds now);

  /// Starts what fits. Throws a `Refusal` for jobs that cannot run as they are set up.
  void advance(Seconds now);

  /// Cancels all attempts and starts no more.
  void stop();
  /// A last resort for a stranded run. Returns whether that lets it go on.
  bool use_retired_suspects() { return gpu_health_.use_retired_suspects(); }
  /// Gives the waiting work its `result_of_stranded`. The run goes on if other jobs have only waited for that
  /// work to end.
  void give_up(Seconds now, const WhySkipped& why_skipped = {}, const std::vector<Offer>& offers = {});

  bool running() const { return !state_.attempts.empty(); }
  bool has_waiting_work() const { return !state_.backlog.empty() || !rule_parts_.empty(); }
  bool done() const { return !running() && !has_waiting_work() && state_.to_review.empty(); }
  /// After `advance`: work is left that none of the present nodes can take.
  bool stranded() const { return !running() && !state_.backlog.empty(); }
  bool reached_failure_limit() const { return limits_.stop_run(); }
  /// Ask it after `advance`.
  NodeNeeds node_needs() const { return {state_, sessions_}; }

  /// The job of one of the node's attempts, while that is under way.
  std::optional<JobId> job_of(NodeId node, AttemptId attempt) const;
  Seconds forecast(Seconds now) const;
  Strings why_waiting() const;

 private:
  // In scheduler_messages.cpp.
  Attempt& attempt_of(NodeId node, AttemptId id, Seconds now);
  Resource resource_of(NodeId node, int device) const;
  /// Passes the message to `handle`, unless its attempt's results no longer count.
  template <class Message, class Handle>
  void if_it_counts(NodeId node, Message& message, Seconds now, const Handle& handle);
  void on_collected(Attempt& attempt, msg::Collected& collected, Seconds now);
  void on_test_began(Attempt& attempt, std::size_t position, Seconds now);
  void on_test_ended(Attempt& attempt, msg::TestEnded& ended, Seconds now);
  EarlierTests weigh_earlier_tests(const Attempt& attempt, Seconds now) const;
  void on_stuck(NodeId node, const msg::LeaseStuck& stuck, Seconds now);
  // In scheduler_groups.cpp.
  void relay(NodeId node, msg::Relay relay, Seconds now);
  void end_on_node(Attempt& attempt, NodeId node, AttemptEnd how, Usage usage, Seconds now);

  void close(AttemptId id, AttemptEnd how, Usage usage, Seconds now);
  /// Starts the jobs with `gpus = "auto"` again that have begun on CPUs.
  void restart_on_gpus();
  void enqueue(WorkItem item, Seconds now);
  /// Queues the job's last work items or ends it, if nothing of it is waiting or running.
  void wind_up(JobId job, Seconds now);
  void enforce_limit(JobId job, Seconds now);
  /// Returns whether there were any.
  bool enqueue_jobs(const std::vector<JobId>& jobs, Seconds now);
  void place_backlog(Seconds now);
  bool place_one(Seconds now);

  SchedulerState state_;
  OutcomeRecorder recorder_;
  Splitter splitter_{state_};
  TakerPlanner takers_{state_};
  RuleParts rule_parts_{state_};
  Lookahead lookahead_{state_};
  Gathering gathering_{state_};
  GpuHealth gpu_health_{state_, recorder_};
  Sessions sessions_{state_};
  JobOrder order_{state_, recorder_};
  FailureLimits limits_;
  std::map<NodeId, double> speeds_;
  std::optional<NodeId> last_reserved_;
  std::uint64_t changes_when_placed_ = 0;
};

}  // namespace coord::schedule
