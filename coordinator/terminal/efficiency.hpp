#pragma once

#include <string>
#include <utility>
#include <vector>

#include "coordinator/record/run_record.hpp"

namespace coord::terminal {

/// Where the time of an ended run went.
struct Efficiency {
  bool of_gpus = false;  ///< Whether `busy` is about GPUs. It is about CPU slots in a run that used none.
  double busy = 0;       ///< From 0 to 1, over the time that each node was there after the plan was made.
  /// Summed over GPUs, each from its grant until its node left. Zero unless a queue granted them.
  Seconds gpus_held{};
  Seconds gpus_used{};                                 ///< The part of that in which they had an attempt.
  Seconds worked{};                                    ///< By all attempts together.
  Seconds startup{};                                   ///< The part of `worked` before first tests.
  std::vector<std::pair<std::string, Seconds>> files;  ///< Labels and worked time, longest first.
};

Efficiency efficiency_of(const RunRecord& run);

}  // namespace coord::terminal
