#pragma once

#include <vector>

#include "common/model/job.hpp"

namespace coord {

/// The groups of two or more jobs that their predecessors bind to one node. Each is ascending.
std::vector<std::vector<JobId>> jobs_on_one_node(const std::vector<Job>& jobs);

}  // namespace coord
