#include "coordinator/analysis/process_outcomes.hpp"

#include <algorithm>
#include <map>

#include "coordinator/analysis/case_ref.hpp"
#include "coordinator/analysis/signature.hpp"

namespace coord::analysis {
namespace {

/// Equal texts get equal numbers.
class Numbering {
 public:
  std::size_t of(const std::string& text) {
    return numbers_.try_emplace(text, numbers_.size()).first->second;
  }

 private:
  std::map<std::string, std::size_t> numbers_;
};

FirstFailure with_later_tries(FirstFailure failure, const RunRecord& run, const CaseRecord& test,
                              const ProcessOutcome& first) {
  for (const Try& later : test.tries) {
    failure.passed_later |= is_pass(later.result.outcome);
    if (!later.attempt || !is_failure(later.result)) continue;
    const bool other_node = run.node_of(*later.attempt).name() != first.node;
    const std::vector<int>& gpus = run.attempts.at(*later.attempt).started.lease.devices;
    failure.recurred_on_other_node |= other_node;
    failure.recurred_on_other_gpu |= other_node || std::ranges::find_first_of(gpus, first.gpus) == gpus.end();
  }
  return failure;
}

}  // namespace

std::vector<ProcessOutcome> process_outcomes(const RunRecord& run) {
  Numbering files;
  Numbering kinds;
  Numbering patterns;
  std::map<AttemptId, ProcessOutcome> processes;
  for (const auto& [id, attempt] : run.attempts) {
    const Job& job = run.plan.jobs[attempt.started.job];
    const std::vector<int>& gpus = attempt.started.lease.devices;
    processes[id] = {.file = files.of(job.file()),
                     .kind = kinds.of(fmt::format("{} {} {}", job.needs.nodes, gpus.size(),
                                                  describe_condition(job.needs.when))),
                     .node = run.node_of(id).name(),
                     .gpus = gpus};
  }
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    for (const CaseRecord& test : run.jobs[job].cases) {
      const Try& first = test.tries.front();
      if (!first.attempt || first.result.outcome == Outcome::skipped || never_ran(first.result)) continue;
      ProcessOutcome& process = processes.at(*first.attempt);
      ++process.tests;
      if (!is_failure(first.result)) continue;
      const std::string pattern = signature_of(first.result, run.plan.jobs[job].file()).pattern;
      process.failures.push_back(with_later_tries({.pattern = patterns.of(pattern)}, run, test, process));
    }
  }
  std::vector<ProcessOutcome> outcomes;
  outcomes.reserve(processes.size());
  for (auto& [id, process] : processes) outcomes.push_back(std::move(process));
  return outcomes;
}

}  // namespace coord::analysis
