#pragma once

#include <functional>

#include "common/model/estimate.hpp"
#include "coordinator/suite/selection/candidates.hpp"

namespace coord::suite {

using EstimateOf = std::function<Estimate(const Job&)>;

/// Divides the selected candidates, longest first, and cuts those that would make a shard too long. Leaves
/// out those of other shards, and returns the division's digest. Nothing about this machine counts: the
/// architectures of one variant stay together.
std::string cut_shard(const Shard& shard, const EstimateOf& estimate_of, const fs::path& root,
                      CandidateJobs& candidates);

}  // namespace coord::suite
