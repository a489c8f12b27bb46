#pragma once

#include <span>
#include <vector>

#include "common/model/estimate.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::schedule {

/// How long a job's tests take: what history expects, corrected by what this run has seen of them.
/// A test's weight is its expected time, or 1 where the job has no history.
class Pace {
 public:
  explicit Pace(Estimate estimate) : estimate_(std::move(estimate)) {}

  /// Called once the job is collected.
  void weigh(const JobRecord& job);
  void observe(TestIndex test, Seconds took);
  void observe_startup(Seconds took) { estimate_.startup = took; }

  double weight(TestIndex test) const { return test < weights_.size() ? weights_[test] : 0; }
  double weight(std::span<const TestIndex> tests) const;
  double total_weight() const { return total_weight_; }

  /// The time per unit of weight. A test that is overrunning counts before it ends.
  Seconds rate() const { return rate(0, Seconds(0)); }
  Seconds rate(double running_weight, Seconds running_for) const;
  /// The same by this run alone, without what history expects.
  Seconds seen_rate() const { return seen_weight_ > 0 ? seen_time_ / seen_weight_ : Seconds(0); }

  Seconds seen_time() const { return seen_time_; }
  std::size_t seen_tests() const { return seen_tests_; }

  /// Whether most of its time is that of tests with a history of their own.
  bool knows_tests() const { return knows_tests_; }
  bool known() const { return estimate_.known; }
  Seconds expected() const { return estimate_.work; }
  Seconds startup() const { return estimate_.startup; }
  const ImportFacts& imports() const { return estimate_.imports; }

 private:
  Estimate estimate_;
  std::vector<float> weights_;
  double total_weight_ = 0;
  double seen_weight_ = 0;
  Seconds seen_time_{};
  std::size_t seen_tests_ = 0;
  bool knows_tests_ = false;
};

}  // namespace coord::schedule
