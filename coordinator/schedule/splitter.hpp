#pragma once

#include <map>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {

/// Moves tests between the processes of one file. A taker starts and collects the file; if it finds the same
/// tests as the giver, the giver releases the end of its list.
///
/// A process that `may_continue` gets its share in parts, and the rest waits among the job's unassigned
/// tests. It is only ever given tests that come after its own, so no test runs behind a later one.
class Splitter {
 public:
  explicit Splitter(SchedulerState& state) : state_(state) {}

  /// Finds tests for the processes that wait for some. Returns whether any waited, and so may have left
  /// tests to the backlog.
  bool serve(Seconds now);

  void on_collected(Attempt& taker, msg::Collected collected);
  /// Throws an `Error` if it may not ask.
  void on_wants_more(Attempt& attempt);
  /// Throws an `Error` if nothing was asked, or less.
  void on_released(Attempt& giver, std::size_t count, Seconds now);
  /// For an attempt that has left the scheduler, or a work item that will never start.
  void on_gone(WorkItem& item, std::optional<AttemptId> attempt = std::nullopt);
  /// Removes the job's unassigned tests that none of its processes can take any more.
  std::optional<WorkItem> take_stranded(JobId job);

 private:
  void compare_collection(const Attempt& taker, msg::Collected& collected);
  /// Whether the taker still waits.
  bool serve_one(Attempt& taker, Seconds now);
  bool may_be_given_tests(const Attempt& taker) const;
  Attempt* best_giver(const Attempt& taker, Seconds now);
  /// Whether the giver has tests to spare.
  bool ask_for_tail(Attempt& giver, const Attempt& taker, const JobLoad& load, Seconds now);
  void give_unassigned(Attempt& taker, const JobLoad& load, Seconds now);
  void select(Attempt& taker, const std::vector<TestIndex>& tests);

  SchedulerState& state_;
  std::map<AttemptId, std::optional<msg::Collected>>
      waiting_;  ///< With a collection that is yet to be compared.
};

}  // namespace coord::schedule
