#pragma once

#include <string>
#include <vector>

#include "coordinator/record/run_record.hpp"

namespace coord::report {

/// A row of a timeline: a GPU, a share of one, or a CPU slot. Its attempts do not overlap.
struct Lane {
  std::string node;
  std::string name;  ///< "GPU 2", "GPU 2.1" or "CPU 0".
  bool is_gpu = false;
  std::vector<AttemptId> attempts;  ///< By start. One with several GPUs is in each one's lane.
};

/// Every GPU, idle or not, and the CPU slots that were used. A node that rejoined keeps its lanes.
std::vector<Lane> lanes_of(const RunRecord& run);

}  // namespace coord::report
