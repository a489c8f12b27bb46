#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/record/run_record.hpp"

namespace coord::store {

/// As much of what was measured as still holds for the job.
std::optional<GpuUse> still_valid(GpuUse use, const Job& job);

/// The jobs of which one has taken more memory than history said. All are measured again.
std::set<JobId> outgrown_jobs(const RunRecord& run);

/// Adds what the job's `attempts`, all on GPUs of one architecture, have shown. `is_whole` says that the
/// job's record names all the tests that the run selected.
GpuUse updated_gpu_use(const std::optional<GpuUse>& before, const RunRecord& run, JobId job,
                       const std::vector<AttemptId>& attempts, bool is_whole, bool may_have_grown);

}  // namespace coord::store
