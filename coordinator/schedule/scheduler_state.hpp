#pragma once

#include <deque>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "coordinator/schedule/attempt.hpp"
#include "coordinator/schedule/backlog.hpp"
#include "coordinator/schedule/end_times.hpp"
#include "coordinator/schedule/gpu_sharing.hpp"
#include "coordinator/schedule/pace.hpp"
#include "coordinator/schedule/sink.hpp"
#include "coordinator/schedule/unassigned_tests.hpp"

namespace coord::schedule {

/// Where each work item is, waiting or at an agent, and the moves between the two. The policies of the
/// scheduler work on it.
class SchedulerState {
 public:
  struct JobState {
    Pace pace;
    std::size_t needs = 0;   ///< Its place among the distinct needs.
    std::size_t server = 0;  ///< Jobs with the same number can be forked from the same server.
    bool splittable = false;
    bool shares_imports = true;  ///< Until a worker finds that its own imports would differ.
    std::vector<bool> tied;      ///< By test: whether no process may begin with it. Empty if any may.
    UnassignedTests unassigned;
    Seconds collected_at{};
    int waiting = 0;
    int queued_takers = 0;  ///< Among those.
    std::set<AttemptId> attempts;
    std::vector<JobId> successors;
    std::vector<WorkItem> held;  ///< Of those that are `waiting`, the ones that `JobOrder` has yet to let in.
    std::map<std::string, GpuUse> gpu_use;  ///< As in its `Estimate`.
  };

  SchedulerState(const RunRecord& run, Sink& sink, std::vector<Estimate> estimates);

  /// Takes note of the job as the plan has it now. `GpuCount::automatic` is one GPU once any node of the run
  /// has had one.
  void read_job(JobId id);
  /// Keeps each group of the job's tests in one process, with all that lies between them.
  void tie(JobId job, const std::vector<std::vector<TestIndex>>& groups);

  /// Takes note of how long a process of the job took to start and collect.
  void observe_startup(JobId job, Seconds took);
  /// The job's own, or for want of that the usual one of this run.
  Seconds startup_of(JobId job) const;
  /// What is left of the jobs that have started, apart from their work items in the backlog.
  Seconds work_under_way(Seconds now) const;

  /// Names the attempt, if any, whose tests a taker is meant to share.
  void attach(WorkItem& taker, Attempt* giver);

  /// The work of a job with predecessors or successors is only held.
  void enqueue(WorkItem item);
  /// A free place for the line's first work item, or else for the first that can end there in time.
  std::optional<Place> find_place(const Backlog::Lines::value_type& line, Seconds now) const;
  void enqueue_now(WorkItem item);
  std::vector<WorkItem> take_held(JobId job);
  /// Takes the best work item of a line for this place.
  WorkItem dequeue(const Backlog::LineKey& line, const Place& place, Seconds now);
  std::optional<WorkItem> dequeue_if(const Backlog::LineKey& line, const Backlog::Filter& fits);
  std::vector<WorkItem> dequeue_all();

  /// Sends a work item to a place that is free, or that `leader` is about to leave.
  Attempt& assign(WorkItem item, const Place& place, Seconds now, Attempt* leader = nullptr,
                  std::vector<Place> peers = {});
  /// Stops an attempt, started or not.
  void withdraw(Attempt& attempt);
  /// Stops an attempt, none of whose results counts from now on.
  void discard(Attempt& attempt);
  /// Frees the attempt's place, or passes it on.
  Attempt remove(AttemptId id);
  /// Ends the job if nothing of it is waiting or running.
  void end_if_done(JobId job);

  bool is_idle(JobId job) const { return jobs[job].waiting == 0 && jobs[job].attempts.empty(); }
  bool is_ordered(JobId job) const {
    return !run.plan.jobs[job].after.empty() || !jobs[job].successors.empty();
  }
  Attempt* find(std::optional<AttemptId> id);
  const Needs& needs_of(JobId job) const { return needs_[jobs[job].needs]; }
  /// With the node to itself, if it asks for that.
  Needs needs_for(const WorkItem& item) const;
  /// Equal numbers stand for equal needs.
  const Needs& needs_at(std::size_t number) const { return needs_[number]; }
  Strings ids_of(const WorkItem& item) const;

  const RunRecord& run;
  Sink& sink;
  Pool pool;
  EndTimes end_times{*this};
  Backlog backlog;
  Attempts attempts;
  std::vector<JobState> jobs;
  bool has_gpus;
  bool stopped = false;       ///< Nothing more will start.
  std::set<JobId> to_review;  ///< Ordered jobs that have ended, or got work, since `JobOrder` last looked.
  GpuSharing sharing{*this};

 private:
  void count_out(const WorkItem& item);
  std::size_t needs_number(const WorkItem& item);
  WorkerIdentity identity_of(const Place& place, const JobState& job);

  std::deque<Needs> needs_;
  std::vector<std::tuple<Strings, Strings, EnvChanges>> servers_;
  std::map<std::pair<NodeId, int>, int> worker_numbers_;                    ///< By slot.
  std::map<std::size_t, int> worker_counts_;                                ///< By needs.
  std::map<std::pair<NodeId, int>, std::deque<std::size_t>> warm_servers_;  ///< By slot, newest first.
  std::deque<Seconds> recent_startups_;
  Seconds usual_startup_{};
  Seconds mean_work_{};  ///< Of a job.
  AttemptId next_attempt_;
};

}  // namespace coord::schedule
