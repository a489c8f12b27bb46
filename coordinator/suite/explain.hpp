#pragma once

#include <string>

#include "coordinator/suite/selection/candidates.hpp"

namespace coord::suite {

/// Lines that say whether the candidate runs, where each of its values is from, which skips concern it, and
/// how it would start in `root` on a machine with `gpus`.
std::string explain_candidate(const CandidateJob& candidate, const std::vector<Skip>& skips,
                              const fs::path& root, int gpus);

}  // namespace coord::suite
