#pragma once

#include "coordinator/record/run_record.hpp"
#include "coordinator/schedule/pool.hpp"

namespace coord::schedule {

/// An agent that is not in the run, judged by its offer and by what the run has learnt if it was here before.
class AbsentNode {
 public:
  AbsentNode(const RunRecord& run, const Offer& offer);

  /// False only if the job is sure not to fit.
  bool may_fit(Needs needs) const;

 private:
  Pool alone_;
  bool is_known_ = false;
};

/// One of `offers` whose GPUs and labels meet the condition, if those of no node of the run do.
const Offer* only_absent_match(const Condition& when, const RunRecord& run, const std::vector<Offer>& offers);

}  // namespace coord::schedule
