#pragma once

#include "coordinator/suite/drafts.hpp"
#include "coordinator/suite/suite.hpp"

namespace coord::suite {

/// Leaves out the drafts that are not asked for, and narrows the tests of the others. Adds to the catalog's
/// warnings.
void select_drafts(const Config& config, const Request& request, const std::vector<Failure>& failures,
                   Catalog& catalog, Drafts& drafts);

/// Sets the ranks that `--bring-to-front` and `--changed-first` ask for.
void rank_drafts(const Request& request, const std::vector<Failure>& failures, Drafts& drafts);

}  // namespace coord::suite
