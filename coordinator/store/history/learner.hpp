#pragma once

#include <map>
#include <set>
#include <string>

#include "coordinator/store/history/gpu_use.hpp"
#include "coordinator/store/history/job_history.hpp"

namespace coord::store {

using NodeSpeeds = std::map<std::string, double>;

/// Folds one run into the histories of its jobs, and notes on the way how fast each node was.
class Learner {
 public:
  /// What happened up to `learned_until` is in the history already.
  Learner(const RunRecord& run, NodeSpeeds speeds, Seconds learned_until);

  /// Those that the job ran on; "" stands for no GPU.
  std::set<std::string> architectures_of(JobId job) const;
  void update(JobHistory& history, JobId job, const std::string& arch);
  /// Adds the job's red tests, and removes those that passed or are gone. `selection` is its history's.
  void update_failures(std::set<std::string>& failures, JobId job, const std::string& selection) const;

  /// The new speeds of the nodes that could be compared, once every job is updated.
  NodeSpeeds node_speeds() const;

 private:
  /// How long a node took for the tests that had a time already.
  struct Pace {
    Seconds expected{};
    Seconds taken{};
  };

  struct Place {
    std::string arch;
    std::string node;
    double speed = 1;
  };

  double speed_of(const std::string& node) const;
  void update_test(TestHistory& test, const CaseRecord& record, const std::string& arch, Seconds since);
  void add_outcome(Outcomes& outcomes, const CaseRecord& record, const std::string& arch) const;
  void update_file(JobHistory& history, JobId job, const std::string& arch, Seconds since) const;
  void update_usage(JobHistory& history, const JobRecord& record, const std::string& arch,
                    Seconds since) const;

  void update_gpu_use(JobHistory& history, JobId job, const std::string& arch) const;

  const RunRecord& run_;
  NodeSpeeds speeds_;
  Seconds learned_until_;
  RunTime run_time_;
  std::set<JobId> outgrown_ = outgrown_jobs(run_);
  std::map<AttemptId, Place> places_;
  std::map<std::string, Pace> paces_;
};

}  // namespace coord::store
