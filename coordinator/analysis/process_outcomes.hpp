#pragma once

#include <vector>

#include "coordinator/analysis/suspects.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::analysis {

/// The run as `suspects_among` takes it.
std::vector<ProcessOutcome> process_outcomes(const RunRecord& run);

}  // namespace coord::analysis
