#pragma once

#include <map>

#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {

/// Spreads a file over several slots. A taker starts and collects the file; if it finds the same tests as the
/// giver, the giver releases the end of its list to it.
class Splitter {
 public:
  explicit Splitter(SchedulerState& state) : state_(state) {}

  /// Queues takers for a job that history says is too long for one slot.
  void divide(Attempt& first, Seconds now);
  /// Gives idle slots the tails that gain most.
  void steal(Seconds now);
  /// Finds tests for the takers that have collected.
  void serve_takers(Seconds now);

  void on_collected(Attempt& taker, msg::Collected collected);
  /// Throws an `Error` if nothing was asked, or less.
  void on_released(Attempt& giver, std::size_t count);
  /// For an attempt that has left the scheduler, or a work item that will never start.
  void on_gone(WorkItem& item, std::optional<AttemptId> attempt = std::nullopt);

 private:
  /// Whether the taker still waits.
  bool serve(Attempt& taker, msg::Collected& collected, Seconds now);
  Attempt* best_giver(const Attempt& taker, Seconds now);
  void attach(WorkItem& taker, Attempt* giver);
  void select(Attempt& taker, std::vector<TestIndex> tests);

  SchedulerState& state_;
  std::map<AttemptId, msg::Collected> waiting_;  ///< Takers that have collected.
  std::map<std::size_t, int> capacities_;        ///< By needs, as they were at first.
};

}  // namespace coord::schedule
