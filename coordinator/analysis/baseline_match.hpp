#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/analysis/case_ref.hpp"

namespace coord::analysis {

/// A test that passed in the baseline, and has no verdict now.
struct Dropped {
  std::string label;
  std::string reason;  ///< Why it is skipped.
};

struct BaselineMatch {
  bool is_related = false;  ///< They have a test or a file in common.
  /// For the run's cases that have a red try and are in the baseline.
  std::unordered_map<const CaseRecord*, const BaselineCase*> counterparts;
  std::vector<Dropped> skipped;
  std::vector<Dropped> gone;  ///< Only those that the run would have found, if they were still there.
};

/// A JUnit file tells equal names apart by " #2".
std::string_view without_repeat_mark(std::string_view name);
/// For one that is not related to the run.
std::string foreign_baseline_error(const Baseline& baseline);

/// Pairs the tests of an ended run with a baseline's, by their names in JUnit.
BaselineMatch match_baseline(const RunRecord& run, const Baseline& baseline);

}  // namespace coord::analysis
