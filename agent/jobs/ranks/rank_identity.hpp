#pragma once

#include <optional>

#include "common/base/environment.hpp"
#include "common/base/fields.hpp"

namespace coord::jobs::ranks {

/// What a launcher has told one of its processes.
struct RankIdentity {
  std::optional<int> number;
  std::optional<int> size;        ///< How many ranks there are on its node.
  bool size_spans_nodes = false;  ///< Or on all nodes together.
  COORD_FIELDS(number, size, size_spans_nodes)
};

/// Reads the variables of torchrun, MPI and Slurm. `job` is what the wrapper itself started with: a size that
/// was there already says nothing of what the wrapper does.
RankIdentity identify_rank(const Environment& rank, const Environment& job);

}  // namespace coord::jobs::ranks
