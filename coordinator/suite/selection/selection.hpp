#pragma once

#include "coordinator/suite/selection/candidates.hpp"
#include "coordinator/suite/suite.hpp"

namespace coord::suite {

/// Leaves out the candidates that are not asked for, and narrows the tests of the others. Adds to the
/// catalog's warnings.
void select_candidates(const Config& config, const Request& request, const std::vector<Failure>& failures,
                       Catalog& catalog, CandidateJobs& candidates);

/// Sets the ranks that `--bring-to-front` and `--changed-first` ask for.
void rank_candidates(const Request& request, const std::vector<Failure>& failures, CandidateJobs& candidates);

}  // namespace coord::suite
