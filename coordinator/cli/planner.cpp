#include "coordinator/cli/planner.hpp"

#include <algorithm>

#include "coordinator/store/journal/run_folder.hpp"

namespace coord::commands {
namespace {

Strings architectures_of(const RunRecord& run) {
  Strings architectures;
  for (const auto& [id, node] : run.nodes) {
    for (const Device& device : node.joined.offer.devices) architectures.push_back(device.arch);
  }
  return architectures;
}

std::string commonest(const Strings& words) {
  std::map<std::string, int> counts;
  for (const std::string& word : words) ++counts[word];
  const auto found = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return found == counts.end() ? "" : found->first;
}

}  // namespace

Planner::Planner(suite::Suite suite, const EstimateOptions& options)
    : suite_(std::move(suite)), state_(store::state_folder(options.state)), history_(state_) {
  if (options.history) {
    timings_ = store::read_timings(*options.history, options.history_table);
    warnings_ = timings_->warnings;
  }
}

suite::PlanInputs Planner::inputs(const RunRecord& run, const Strings& listed) const {
  suite::PlanInputs inputs{.listed = listed, .architectures = architectures_of(run)};
  for (store::FailedTest& failed : history_.last_failures()) {
    inputs.last_failures.push_back({std::move(failed.file), std::move(failed.variant), std::move(failed.id)});
  }
  if (!timings_) return inputs;
  inputs.shard_estimate = [this](const Job& job) {
    return store::estimates({.jobs = {job}}, "", &*timings_).front();
  };
  return inputs;
}

suite::Planning Planner::plan(const RunRecord& run, const Strings& listed) const {
  suite::Planning planning = suite_.plan(inputs(run, listed));
  planning.warnings.insert(planning.warnings.end(), warnings_.begin(), warnings_.end());
  return planning;
}

std::vector<Estimate> Planner::estimate(const RunRecord& run, const Plan& plan) const {
  return history_.estimates(plan, commonest(architectures_of(run)), timings_ ? &*timings_ : nullptr);
}

}  // namespace coord::commands
