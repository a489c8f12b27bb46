#pragma once

#include <set>
#include <string>

#include "coordinator/record/run_record.hpp"

namespace coord::analysis {

/// Tells of a baseline from another suite while the run goes on, as the names of its tests become known.
class BaselineWatch {
 public:
  /// For every event, before it is recorded. Returns a line for the user, or nothing.
  std::string on_event(const RunRecord& run, const Event& event);

 private:
  void on_planned(const Baseline& baseline, const Plan& plan);
  void compare(const Job& job, const TestCase& test);

  std::set<std::pair<std::string, std::string>> names_;  ///< The baseline's, while none has been found.
  std::set<JobId> unknown_;                              ///< The jobs that have yet to name their tests.
  bool has_warned_ = false;
};

}  // namespace coord::analysis
