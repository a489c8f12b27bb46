#include <algorithm>
#include <utility>

#include "coordinator/schedule/lead_in.hpp"
#include "coordinator/schedule/masked_exits.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"

namespace coord::schedule {
namespace {

constexpr Seconds longest_repeated_file{60};

Seconds time_of_tests(const JobRecord& record) {
  Seconds time{};
  for (const CaseRecord& test : record.cases) {
    if (!test.tries.empty()) time += test.result().duration;
  }
  return time;
}

bool gave_up_on(const Job& job, const CaseRecord& test) {
  return job.launch.collects() && test.red() && test.result().type != error_type::collection;
}

}  // namespace

std::vector<WorkItem> OutcomeRecorder::open_items(JobId job) {
  const JobRecord& record = run_.jobs[job];
  if (record.ended) return {};
  WorkItem rest{.job = job, .purpose = record.digest ? Purpose::rest : Purpose::first};
  std::vector<TestIndex> to_retry;
  for (TestIndex index = 0; index < record.cases.size(); ++index) {
    const CaseRecord& test = record.cases[index];
    if (!record.digest && gave_up_on(run_.plan.jobs[job], test)) return {};
    if (test.settled) continue;
    if (!record.is_collected(index)) {
      if (!record.digest && test.last_failed()) rest = rerun({job, index});
    } else if (test.awaits_earlier_tests) {
      pending_[job].to_run_behind.insert(index);
    } else {
      (test.last_failed() ? to_retry : rest.tests).push_back(index);
    }
  }
  std::vector<WorkItem> items;
  if (record.digest ? !rest.tests.empty() : record.open_exits.empty())
    add_items(items, continued(std::move(rest)));
  add_retries(items, job, to_retry, {});
  for (const auto& [attempt, exit] : record.open_exits) {
    if (exit.state != event::ExitState::died && !waits_for_green_job(exit))
      items.push_back(exit_check(job, attempt));
  }
  return items;
}

WorkItem OutcomeRecorder::exit_check(JobId job, AttemptId of) const {
  const event::ExitJudged& exit = run_.jobs[job].open_exits.at(of);
  // Any test that it ran may have caused its death, so only all of them together can clear it.
  return {.job = job,
          .purpose = exit.state == event::ExitState::unseen ? Purpose::rest : Purpose::retry,
          .tests = run_.plan.jobs[job].launch.collects() ? exit.tests : std::vector<TestIndex>{},
          .role = role::CheckExit{of}};
}

WorkItem OutcomeRecorder::continued(WorkItem rest) const {
  const JobRecord& record = run_.jobs[rest.job];
  if (rest.purpose != Purpose::rest || rest.tests.empty() ||
      run_.plan.jobs[rest.job].isolate == Isolate::test)
    return rest;
  add_tied_tests(rest, record);
  rest.detached = rest.tests.back() - record.collected_from >= rest.tests.size();
  return rest;
}

WorkItem OutcomeRecorder::retry_of(TestRef test, Resources avoid) const {
  WorkItem retry{test.job, Purpose::retry, {test.test}, std::move(avoid)};
  const JobRecord& record = run_.jobs[test.job];
  const auto in_shared_teardown = [](const Try& one) { return one.result.rerun == Rerun::behind_earlier; };
  if (run_.plan.jobs[test.job].isolate == Isolate::file &&
      std::ranges::any_of(record.cases[test.test].tries, in_shared_teardown)) {
    add_earlier_tests(retry, record, test.test);
  }
  return retry;
}

void OutcomeRecorder::add_retries(std::vector<WorkItem>& items, JobId job,
                                  const std::vector<TestIndex>& tests, const Resources& avoid) {
  for (const TestIndex test : tests) {
    if (run_.plan.jobs[job].isolate == Isolate::file && has_dependants(run_.jobs[job], test)) {
      pending_[job].tied_retries.insert(test);
    } else {
      items.push_back(retry_of({job, test}, avoid));
    }
  }
}

std::vector<WorkItem> OutcomeRecorder::last_items(JobId job, Divisible divisible) {
  PendingWork& pending = pending_[job];
  if (!pending.to_run_behind.empty()) return {run_behind(job, divisible)};
  const JobRecord& record = run_.jobs[job];
  std::vector<WorkItem> items;
  WorkItem together{job, Purpose::retry};
  for (const TestIndex test : std::exchange(pending.tied_retries, {})) {
    WorkItem alone{job, Purpose::retry, {test}};
    if (add_dependants(alone, record)) {
      together.tests.push_back(test);
    } else {
      items.push_back(retry_of({job, test}, {}));
    }
  }
  if (add_dependants(together, record)) {
    add_tied_tests(together, record);
    items.push_back(std::move(together));
  }
  if (!items.empty() || record.open_exits.empty() || !is_green(record)) return items;
  for (const auto& [attempt, exit] : record.open_exits) {
    if (waits_for_green_job(exit)) items.push_back(exit_check(job, attempt));
  }
  return items;
}

WorkItem OutcomeRecorder::run_behind(JobId job, Divisible divisible) {
  const JobRecord& record = run_.jobs[job];
  std::set<TestIndex> to_run_behind = std::exchange(pending_[job].to_run_behind, {});
  // A fixture is torn down after the last test that is there, so only the whole file shows where it fails.
  // And the tests after one that a neighbour made skip have not yet run behind it.
  const bool may_stop_early = divisible == Divisible::yes && time_of_tests(record) > longest_repeated_file;
  const bool to_the_end = std::ranges::any_of(to_run_behind, [&](TestIndex test) {
    const Result& result = record.cases[test].result();
    return result.rerun == Rerun::behind_earlier ||
           (!is_red(result.outcome) && (!may_stop_early || has_dependants(record, test)));
  });
  const TestIndex last = record.collected_from + record.collected_count - 1;
  // The failure may move to the last test, and a resumed run must know that this is still to be seen.
  if (to_the_end && record.cases[last].settled && !record.cases[last].red() &&
      to_run_behind.insert(last).second)
    sink_.emit(event::TestReopened{.job = job, .test = last, .awaits_earlier_tests = true});
  WorkItem behind{job, Purpose::behind, {to_run_behind.begin(), to_run_behind.end()}};
  add_earlier_tests(behind, record, to_the_end ? last + 1 : behind.tests.back());
  return behind;
}

WorkItem OutcomeRecorder::rerun(TestRef test) const {
  if (run_.jobs[test.job].digest) return {test.job, Purpose::retry, {test.test}};
  return {.job = test.job, .purpose = Purpose::retry, .role = role::RunTests{.retries_file_error = true}};
}

void OutcomeRecorder::add_items(std::vector<WorkItem>& items, WorkItem item) const {
  if (run_.plan.jobs[item.job].isolate == Isolate::file || item.tests.size() < 2)
    return items.push_back(std::move(item));
  for (const TestIndex test : std::exchange(item.tests, {})) {
    items.push_back(item);
    items.back().tests = {test};
    item.role = role::RunTests{};
  }
}

}  // namespace coord::schedule
