#pragma once

#include <vector>

#include "coordinator/record/run_record.hpp"
#include "tests/sim/story.hpp"

/// Jobs that follow each other, as CTest's do.
namespace coord::sim {

/// Adds commands with fixtures, dependencies and locks over the whole run.
void add_ordered_jobs(Story& story, Random& random);

// Each of these throws an `Error`. Call it before the event is applied.

/// If an attempt is assigned out of its turn, or away from the files that it needs.
void check_order(const RunRecord& run, const event::AttemptAssigned& assigned);
/// If it starts beside one that it must not meet.
void check_neighbours(const RunRecord& run, const event::AttemptStarted& started);

/// Whether the job was left unrun, and rightly so.
bool has_failed_set_up(const RunRecord& run, JobId job);

}  // namespace coord::sim
