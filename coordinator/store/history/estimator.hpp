#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "coordinator/store/history/job_history.hpp"
#include "coordinator/store/history/key_index.hpp"

namespace coord::store {

/// Gathers the estimates for a plan from sources that are consulted best first.
class Estimator {
 public:
  Estimator(const Plan& plan, std::string arch);

  /// `load` gives the history behind the key at a place.
  void consult(const KeyIndex& keys, const std::function<JobHistory(std::size_t)>& load);
  void consult(const Timings& timings);

  /// With guesses for the jobs that no source knew.
  std::vector<Estimate> finish() &&;

 private:
  void note_gpu_use(std::size_t id, const std::string& arch, std::optional<GpuUse> use);

  const Plan& plan_;
  std::string arch_;
  std::vector<std::optional<Estimate>> found_;
  std::vector<double> shares_;
  std::map<std::size_t, std::map<std::string, GpuUse>> gpu_uses_;  ///< By job and architecture.
};

JobHistory history_of(const FileTiming& timing);

}  // namespace coord::store
