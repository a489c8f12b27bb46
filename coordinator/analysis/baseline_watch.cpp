#include "coordinator/analysis/baseline_watch.hpp"

#include <algorithm>

#include "common/model/job_start.hpp"
#include "coordinator/analysis/baseline_match.hpp"

namespace coord::analysis {

std::string BaselineWatch::on_event(const RunRecord& run, const Event& event) {
  // One or two programs may just be new.
  constexpr std::size_t jobs_for_doubt = 3;
  if (!run.baseline) return {};
  const auto* planned = std::get_if<event::Planned>(&event);
  if (planned != nullptr) on_planned(*run.baseline, planned->plan);
  if (const auto* added = std::get_if<event::CasesAdded>(&event)) {
    for (const TestCase& test : added->cases) compare(run.plan.jobs[added->job], test);
    if (added->digest) unknown_.erase(added->job);
  }
  if (const auto* ended = std::get_if<event::JobEnded>(&event)) unknown_.erase(ended->job);
  if (names_.empty()) return {};

  if (unknown_.empty()) {
    names_.clear();
    return fmt::format("error: {}. The run goes on, and `coord report --baseline` can compare it afterwards",
                       foreign_baseline_error(*run.baseline));
  }
  const std::size_t known = (planned != nullptr ? planned->plan : run.plan).jobs.size() - unknown_.size();
  if (known < jobs_for_doubt || std::exchange(has_warned_, true)) return {};
  return fmt::format("warning: the baseline {} has no test of the first {}, so it may be of another suite",
                     run.baseline->name, counted(known, "job"));
}

void BaselineWatch::on_planned(const Baseline& baseline, const Plan& plan) {
  std::set<std::string> labels;
  for (const Job& job : plan.jobs) labels.insert(job.label());
  const auto is_of_a_job = [&](const BaselineClass& group) { return labels.contains(group.suite); };
  if (labels.empty() || baseline.has_file_of_suite || std::ranges::any_of(baseline.classes, is_of_a_job))
    return;
  for (const BaselineClass& group : baseline.classes) {
    for (const BaselineCase& entry : group.cases)
      names_.emplace(group.classname, without_repeat_mark(entry.name));
  }
  for (JobId id = 0; id < plan.jobs.size(); ++id) {
    const Job& job = plan.jobs[id];
    if (job.launch.collects() || promises_junit(job.launch)) {
      unknown_.insert(id);
    } else {
      compare(job, job.launch.ctest ? TestCase{.name = job.file()} : file_case(job.file()));
    }
  }
}

void BaselineWatch::compare(const Job& job, const TestCase& test) {
  if (!names_.empty() &&
      names_.contains({test.classname, std::string(without_repeat_mark(job.with_variant(test.name)))}))
    names_.clear();
}

}  // namespace coord::analysis
