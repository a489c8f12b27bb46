#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/model/messages.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::schedule {

/// `--max-failures`, and the `-x` and `--maxfail` that jobs find in their own arguments. Such a limit counts
/// over the jobs that got it from the same place: the whole run, one rule's files, or one script.
class FailureLimits {
 public:
  /// With 0 the run has no limit of its own.
  FailureLimits(const RunRecord& run, int run_limit) : run_(run), run_limit_(run_limit) {}

  void on_collected(JobId job, const msg::Collected& collected);
  /// Call it when the job may have a new failure. Returns whether that stops any job.
  bool on_failure(JobId job);

  bool stop_run() const;
  /// Whether a limit other than the run's has stopped the job.
  bool stop(JobId job) const { return stopped_.contains(job); }

 private:
  const RunRecord& run_;
  int run_limit_;
  struct Limit {
    int failures = 0;
    std::vector<JobId> jobs;
  };
  std::vector<Limit> limits_;
  std::map<JobId, std::size_t> limit_of_;
  std::set<JobId> stopped_;
};

}  // namespace coord::schedule
