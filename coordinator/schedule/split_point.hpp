#pragma once

#include <cstddef>
#include <span>

#include "coordinator/schedule/scheduler_state.hpp"

/// The arithmetic of dividing a job's tests among its processes.
namespace coord::schedule {

/// The test that is running, and the one announced to pytest as next.
inline constexpr std::size_t kept_tests = 2;

/// How long the attempt still has to run.
Seconds time_left(const Attempt& attempt, const Pace& pace, Seconds now);

/// Whether it holds tests beyond the `kept_tests`.
bool has_tail(const Attempt& attempt);

/// What is left of a job, and the processes that it is divided among.
struct JobLoad {
  Seconds work{};     ///< With what is left of the takers' starts.
  Seconds movable{};  ///< The tests that are unassigned or in a tail.
  std::size_t movable_tests = 0;
  Seconds rate{};     ///< Per unit of weight.
  int processes = 0;  ///< Takers included.
  int takers = 0;     ///< Those that have no tests yet.

  /// When they would end, if all ended together.
  Seconds level() const { return work / std::max(processes, 1); }
};

/// Of all but the job's reruns.
JobLoad load_of(const SchedulerState& state, JobId job, Seconds now);

/// How long one more taker would run tests, once it has started and collected. Zero if that is not worth a
/// process, or if the file is too short to be split.
Seconds gain_from_taker(const JobLoad& load, const Job& job, const Pace& pace);

/// The same for a taker that is meant for this attempt. If that may continue, all of its job counts.
Seconds gain_from_taker(const Attempt& giver, const SchedulerState& state, Seconds now);

/// Whether such a taker would find tests that no tie holds back.
bool has_tests_to_spare(const Attempt& giver, const SchedulerState& state, Seconds now);

/// Less is not worth moving between two processes that are running anyway.
Seconds least_part(const SchedulerState::JobState& job, Seconds now);

/// How much work a process that will ask for more is given at once, if `share` is its even share.
Seconds part_for(Seconds share, const SchedulerState::JobState& job, Seconds now);

/// How many of the job's `tests`, from the front, come closest to `weight` and end where no tie is cut.
std::size_t front_length(std::span<const TestIndex> tests, double weight, const SchedulerState& state,
                         JobId job);

/// How many tests the giver hands over, if it is to go on for as long as `keep`. No tie is cut.
std::size_t tail_length(const Attempt& giver, Seconds keep, const SchedulerState& state, Seconds now);

}  // namespace coord::schedule
