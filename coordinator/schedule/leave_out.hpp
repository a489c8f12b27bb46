#pragma once

#include <vector>

#include "coordinator/record/run_record.hpp"

namespace coord::schedule {

/// Asks a command, through its environment, to leave out the quarantined cases of its report but for `kept`,
/// which is ascending. Only its next report shows whether it has listened.
void ask_to_leave_out(Launch& launch, const JobRecord& job, const std::vector<TestIndex>& kept);

}  // namespace coord::schedule
