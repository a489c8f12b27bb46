#pragma once

#include <optional>

#include "coordinator/cli/run_options.hpp"
#include "coordinator/store/history/history.hpp"

namespace coord::commands {

/// The suite and the history together: what to run, and how long it should take.
class Planner {
 public:
  /// Throws an `Error` for a bad `--history`.
  Planner(suite::Suite suite, const EstimateOptions& options);

  const suite::Suite& suite() const { return suite_; }
  const fs::path& state() const { return state_; }
  store::History& history() { return history_; }

  /// `run` has the starting agents.
  suite::PlanInputs inputs(const RunRecord& run, const Strings& listed) const;
  suite::Planning plan(const RunRecord& run, const Strings& listed) const;
  std::vector<Estimate> estimate(const RunRecord& run, const Plan& plan) const;

 private:
  suite::Suite suite_;
  fs::path state_;
  store::History history_;
  std::optional<store::Timings> timings_;
  Strings warnings_;
};

}  // namespace coord::commands
