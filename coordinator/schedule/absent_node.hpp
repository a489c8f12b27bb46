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

}  // namespace coord::schedule
