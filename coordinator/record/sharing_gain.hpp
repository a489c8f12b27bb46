#pragma once

#include <optional>
#include <vector>

#include "common/model/estimate.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord {

/// About how much sooner an ended run would have ended with `--slots-per-gpu auto`, by what its workers took.
/// Nothing if it shared its GPUs already, or if the gain is too small to speak of.
std::optional<Seconds> sharing_gain(const RunRecord& run);

/// The same for a modelled run, by what history knows of its jobs.
std::optional<Seconds> sharing_gain(const RunRecord& run, const std::vector<Estimate>& estimates);

}  // namespace coord
