#pragma once

#include <vector>

#include "coordinator/suite/ctest/ctest_list.hpp"

namespace coord::suite {

/// Gives the CTest tests among a plan's jobs, which are in name order, their predecessors and their ranks.
/// Throws an `Error` for a cycle.
void order_ctest_jobs(const CtestList& list, std::vector<Job>& jobs);

}  // namespace coord::suite
