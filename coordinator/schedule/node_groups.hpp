#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "coordinator/schedule/outcome_recorder.hpp"
#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// Keeps jobs that may pass files to each other on one node, their home. A group that loses its home, or has
/// work that cannot run there, gets another, where it first repeats the jobs whose files it still needs. So
/// does every group of a resumed run, which is why none of this is in the journal.
class NodeGroups {
 public:
  /// A group that outlasts every allocation would otherwise start anew for ever.
  static constexpr int most_homes_lost = 4;

  explicit NodeGroups(SchedulerState& state);

  /// The nodes that the job's work is limited to; none means any. Nothing while another job is finding the
  /// group's home.
  std::optional<std::vector<NodeId>> admit(JobId job);
  /// If the job was finding its group's home and no longer is, lets those that wait for that ask again.
  void wake_after(JobId job);
  /// Whether the job was to be repeated on the new home, and has not run there.
  bool is_owed(JobId job) const { return owed_.contains(job); }
  /// Whether its group has lost `most_homes_lost` in a row.
  bool is_given_up(JobId job) const;

  /// Call it once the work of a resumed run is queued.
  void on_resumed();
  void on_node_added();
  /// Call it once the node's attempts are closed.
  void on_node_removed(NodeId node);
  void on_started(const Attempt& attempt);
  void on_closed(const Attempt& attempt, AttemptEnd how);
  /// For when nothing runs: moves each group whose waiting work would fit elsewhere.
  void on_stranded();
  /// The job and its whole group start from the beginning.
  void forget(JobId job);

  /// Takes work back from the backlog, if the nodes that it was limited to may be the wrong ones by now.
  void refresh();

 private:
  struct Group {
    std::vector<JobId> members;
    std::optional<NodeId> home;
    std::optional<JobId> first;  ///< Its home is where this one starts.
    std::set<JobId> waiting;     ///< For that to happen.
    std::size_t moves = 0;
    int homes_lost = 0;  ///< Since one of its jobs last ran that was no repetition.
  };

  Group* group_of(JobId job);
  bool has_run(JobId job) const;
  std::vector<JobId> clean_ups_of(JobId job) const;
  std::set<JobId> with_sources(std::vector<JobId> jobs) const;
  std::vector<NodeId> best_homes(const Group& group, JobId first) const;
  std::optional<NodeId> other_home_for(JobId job) const;
  void move(Group& group, std::optional<NodeId> home);
  void repeat_sources(std::vector<JobId> jobs);
  bool is_under_way(JobId job) const;
  void wake(Group& group);

  SchedulerState& state_;
  std::vector<Group> groups_;
  std::map<JobId, std::size_t> group_numbers_;
  std::set<JobId> owed_;
  int nodes_ = 0;
  bool is_stale_ = false;
};

}  // namespace coord::schedule
