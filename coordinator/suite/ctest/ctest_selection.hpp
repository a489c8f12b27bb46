#pragma once

#include "coordinator/suite/ctest/ctest_list.hpp"
#include "coordinator/suite/selection/shards.hpp"

namespace coord::suite {

/// A CTest test is chosen whole or not at all, so `-k` and `-m` are settled here.
void apply_ctest_filters(const CtestList& list, CandidateJobs& candidates);

/// Selects the set-ups and clean-ups of the fixtures that selected tests require, as CTest does.
void select_fixtures(const CtestList& list, CandidateJobs& candidates);

/// As `cut_shard`, but tests that depend on each other stay together, and each shard gets its own fixtures.
std::string cut_ctest_shard(const CtestList& list, const Shard& shard, const EstimateOf& estimate_of,
                            CandidateJobs& candidates);

}  // namespace coord::suite
