#pragma once

#include <map>
#include <optional>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {

/// Decides which files get further processes. The `Splitter` finds tests for those.
class TakerPlanner {
 public:
  explicit TakerPlanner(SchedulerState& state) : state_(state) {}

  /// Queues takers for a job that history says would outlast the run.
  void divide(Attempt& first, Seconds now);
  /// Queues takers for the jobs that would outlast it at the speed that they have shown.
  void review(Seconds now);
  /// Gives idle slots to the jobs that gain most.
  void steal(Seconds now);

 private:
  /// When the run would end if its work were spread evenly over the slots for some needs.
  struct Outlook {
    Seconds as_of{};
    Seconds time_left{};
    Seconds slot_wait{};  ///< How long it may take for a slot to become free.
    int slots = 1;
    bool has_spare_slots = false;  ///< More than there are jobs.
    bool is_guess = false;         ///< Most of the waiting jobs have no history.
  };

  const Outlook& outlook_for(JobId job, Seconds now);
  Outlook work_out_outlook(JobId job, Seconds now) const;
  /// How long from now the job's processes are to take.
  Seconds end_for(JobId job, Seconds time_left) const;
  void queue_takers(JobId job, Seconds now);
  /// The attempt that the job's next taker is meant for.
  Attempt* giver_of(JobId job, Seconds now);

  SchedulerState& state_;
  std::map<std::size_t, Outlook> outlooks_;  ///< By needs.
  Seconds next_review_{};
  Seconds next_steal_{};
};

}  // namespace coord::schedule
