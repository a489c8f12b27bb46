#pragma once

#include "coordinator/record/run_record.hpp"

namespace coord {

/// Whether nothing is left of the job but a skipped module, or a case that says that its `when` holds
/// nowhere.
bool had_nothing_to_run(const Job& job, const JobRecord& record);

}  // namespace coord
