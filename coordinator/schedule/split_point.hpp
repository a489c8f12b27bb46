#pragma once

#include <cstddef>

#include "coordinator/schedule/scheduler_state.hpp"

/// The arithmetic of taking over the end of a running attempt's list.
namespace coord::schedule {

/// How long the attempt still has to run.
Seconds time_left(const Attempt& attempt, const Pace& pace, Seconds now);

/// Whether it holds tests beyond the running one and the one announced to pytest as next.
bool has_tail(const Attempt& attempt);

/// How much sooner the giver would end with one more taker, which first has to start and collect.
/// Zero if that is not worth a process, or if the file is too short to be split.
Seconds gain_from_taker(const Attempt& giver, const Job& job, const Pace& pace, Seconds now);

/// How many tests to hand to one of the giver's takers, so that all of them end together. No tie is cut.
std::size_t tail_length(const Attempt& giver, const SchedulerState& state, Seconds now);

}  // namespace coord::schedule
