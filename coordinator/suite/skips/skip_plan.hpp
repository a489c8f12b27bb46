#pragma once

#include "coordinator/suite/selection/candidates.hpp"

namespace coord::suite {

/// Turns the skip rules into the plan's skips, and tells each selected candidate which of them concern it.
/// Under `--only-skipped`, one that has none to invert is left out. Adds to the catalog's warnings.
void plan_skips(const Config& config, const Request& request, Catalog& catalog, CandidateJobs& candidates,
                Plan& plan);

}  // namespace coord::suite
