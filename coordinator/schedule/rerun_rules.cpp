#include "coordinator/schedule/rerun_rules.hpp"

#include <algorithm>

#include "coordinator/record/own_skips.hpp"

namespace coord::schedule {
namespace {

constexpr int most_nodes_lost = 2;
constexpr int most_idle_processes = 3;

}  // namespace

bool lacks_earlier_tests(const RunRecord& run, const Attempt& attempt, TestIndex test, const Result& result) {
  const Job& job = run.plan.jobs[attempt.job];
  const JobRecord& record = run.jobs[attempt.job];
  const bool is_piece = record.piece_view && !record.piece_view->whole && job.isolate == Isolate::file;
  return (attempt.detached || is_piece || (attempt.gave_tail && result.rerun == Rerun::behind_earlier)) &&
         record.cases[test].tries.empty();
}

RerunRules::RerunRules(const RunRecord& run, int repeat) : run_(run), repeat_(repeat) {
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    const JobRecord& record = run.jobs[job];
    for (TestIndex index = 0; !record.ended && index < record.cases.size(); ++index) {
      const CaseRecord& test = record.cases[index];
      if (test.settled || test.tries.empty()) continue;
      const auto reds = static_cast<int>(
          std::ranges::count_if(test.tries, [](const Try& one) { return is_red(one.result.outcome); }));
      Tally& tally = tallies_[{job, record.is_collected(index) ? std::optional(index) : std::nullopt}];
      tally.failures = std::max(tally.failures, reds - test.excused - (test.awaits_earlier_tests ? 1 : 0));
      tally.passes = std::max(tally.passes, static_cast<int>(test.tries.size()) - reds);
    }
  }
}

Next RerunRules::after_test(const Attempt& attempt, TestIndex test, const Result& result,
                            EarlierTests earlier) {
  const Subject subject{attempt.job, test};
  if (const auto tally = tallies_.find(subject); tally != tallies_.end()) tally->second.nodes_lost = 0;
  if (!is_red(result.outcome)) {
    // The neighbours are gone, but so are the earlier tests, and either may have made the difference. The
    // later tests, too, may fare otherwise now that this one runs.
    const JobRecord& record = run_.jobs[attempt.job];
    const bool lacks_later_tests = attempt.tests.size() < record.collected_count &&
                                   record.cases[test].tries.empty() &&
                                   run_.plan.jobs[attempt.job].isolate == Isolate::file;
    const auto skip = attempt.skips_to_confirm.find(test);
    if (skip != attempt.skips_to_confirm.end() && (!is_own_skip(result) || result.message != skip->second) &&
        earlier == EarlierTests::affordable &&
        (lacks_later_tests || lacks_earlier_tests(run_, attempt, test, result))) {
      return Next::run_behind;
    }
    const bool repeats = repeat_ > 1 && result.outcome != Outcome::skipped;
    return repeats && ++tallies_[subject].passes < repeat_ ? Next::repeat : Next::settle;
  }
  // A test that a new process cannot find has not failed anew, and will not be found by a third.
  if (result.type == error_type::not_run) return Next::settle;
  if (attempt.gpu_retired) return Next::retry;
  if (earlier == EarlierTests::affordable && lacks_earlier_tests(run_, attempt, test, result))
    return Next::run_behind;
  if (result.rerun == Rerun::never) return Next::settle;
  return ++tallies_[subject].failures <= run_.plan.jobs[attempt.job].retries ? Next::retry : Next::settle;
}

Next RerunRules::after_file_error(const Attempt& attempt) {
  const JobId job = attempt.job;
  const bool retries = attempt.gpu_retired || ++tallies_[{job}].failures <= run_.plan.jobs[job].retries;
  return retries ? Next::retry : Next::settle;
}

Next RerunRules::after_command_passed(JobId job) {
  return repeat_ > 1 && ++tallies_[{job}].passes < repeat_ ? Next::repeat : Next::settle;
}

Next RerunRules::after_idle_process(JobId job) {
  return ++tallies_[{job}].idle_processes < most_idle_processes ? Next::run_again : Next::settle;
}

Next RerunRules::after_lost_node(Subject subject) {
  return ++tallies_[subject].nodes_lost < most_nodes_lost ? Next::run_again : Next::settle;
}

Next RerunRules::after_gpu_reset(Subject subject, bool was_alone) {
  // A reset takes a whole hive, so only one that comes with no neighbour about names its cause.
  const int resets = ++tallies_[subject].resets;
  if (resets > 1) return was_alone ? Next::settle : Next::run_alone;
  // A whole file is too long to empty a node for on the first suspicion.
  return subject.test || was_alone ? Next::run_alone : Next::run_again;
}

void RerunRules::refund(Subject subject) {
  int& failures = tallies_[subject].failures;
  failures = std::max(failures - 1, 0);
}

bool RerunRules::has_failed(Subject subject) const {
  const auto tally = tallies_.find(subject);
  return tally != tallies_.end() && tally->second.failures > 0;
}

void RerunRules::forget(JobId job) {
  tallies_.erase(tallies_.lower_bound({job}), tallies_.lower_bound({job + 1}));
}

}  // namespace coord::schedule
