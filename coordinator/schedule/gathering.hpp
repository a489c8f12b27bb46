#pragma once

#include <vector>

#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// Gets a job with `nodes` its places, which it takes all at once or not at all. While the most urgent such
/// job waits, it keeps the places that are free already, and closes the nodes that it still needs. Other jobs
/// may use them if they are expected to end before it could start anyway.
class Gathering {
 public:
  explicit Gathering(SchedulerState& state) : state_(state) {}

  /// Starts the line's first work item, if enough nodes have room.
  bool start(const Backlog::LineKey& line, Seconds now);

  /// Holds until `release`. It does nothing if the job fits nowhere.
  void reserve(const Backlog::LineKey& line, Seconds now);
  void release();
  bool reserves() const { return line_.has_value(); }

  /// Starts one work item in a reserved place, if any is short enough.
  bool backfill(Seconds now);
  /// Whether all that runs is what the job waits for, so that taking tails off it can only help.
  bool welcomes_takers() const;

  void on_job_ran(const Attempt& attempt, Seconds took);

 private:
  struct Choice {
    NodeId node = 0;
    std::optional<Lease> lease;
    Seconds wait{};
  };

  Resources avoid_of(const Backlog::LineKey& line) const;
  /// The best nodes for the line, as many as it needs, or none.
  std::vector<Choice> choose(const Backlog::LineKey& line, const std::map<NodeId, Seconds>& waits,
                             Seconds now) const;
  std::map<NodeId, Seconds> times_until_room(const Needs& needs, Seconds now) const;
  Seconds time_to_end(const Attempt& attempt, Seconds now) const;
  Seconds length_of(const WorkItem& item) const;

  SchedulerState& state_;
  std::optional<Backlog::LineKey> line_;
  std::vector<Place> held_;
  std::vector<NodeId> chosen_;
  Seconds wait_{};                           ///< Until the job is expected to start.
  std::optional<AttemptId> first_newcomer_;  ///< Of the attempts that began during the wait.
  Seconds unknown_time_{};                   ///< Of the attempts without history that have ended.
  int unknown_count_ = 0;
};

}  // namespace coord::schedule
