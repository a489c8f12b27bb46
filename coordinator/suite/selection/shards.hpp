#pragma once

#include <functional>
#include <optional>

#include "coordinator/suite/selection/candidates.hpp"

namespace coord::suite {

using JobSeconds = std::function<std::optional<Seconds>(const Job&)>;

/// Divides the selected candidates, longest first, leaves out those of other shards, and returns the
/// division's digest. Nothing about this machine counts: the architectures of one variant stay together.
std::string cut_shard(const Shard& shard, const JobSeconds& seconds_of, CandidateJobs& candidates);

}  // namespace coord::suite
