#include <algorithm>

#include "coordinator/schedule/doubts.hpp"
#include "coordinator/schedule/lead_in.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"

namespace coord::schedule {

bool OutcomeRecorder::doubts(Attempt& attempt, const msg::TestEnded& ended, EarlierTests earlier) {
  const TestIndex test = attempt.tests[attempt.done];
  const Doubt doubt =
      doubt_about(run_, attempt, run_.jobs[attempt.job].cases[test].test.id, ended.result, ended.earlier);
  if (doubt == Doubt::none || (doubt == Doubt::skip && attempt.lead_in.contains(test))) return false;
  attempt.lacked_memory = speaks_of_memory(ended.result);
  if (doubt == Doubt::failure) {
    cut_short(attempt, earlier);
  } else {
    // Suites have many skips, so they are gathered for one process.
    attempt.doubted_skips[test] = ended.result.message;
    attempt.count_result(ended.await_teardown);
  }
  return true;
}

bool OutcomeRecorder::doubts(Attempt& attempt, const msg::Reported& reported) {
  if (doubt_about(run_, attempt, reported.test.id, reported.result, reported.earlier) == Doubt::none)
    return false;
  // Each process of a file repeats what its collection finds.
  const auto& unlisted = pending_[attempt.job].unlisted;
  if (const auto index = unlisted.find(reported.test.id); index != unlisted.end()) {
    const CaseRecord& known = run_.jobs[attempt.job].cases[index->second];
    if (known.settled && known.result().outcome == reported.result.outcome &&
        known.result().message == reported.result.message && !attempt.has_begun()) {
      return false;
    }
  }
  attempt.lacked_memory = speaks_of_memory(reported.result);
  cut_short(attempt, EarlierTests::affordable);
  return true;
}

/// A file may define only the tests or sizes that fit into the free memory.
bool OutcomeRecorder::doubts(Attempt& attempt, const msg::Collected& collected) {
  if (!attempt.had_neighbours || attempt.use_alone == nullptr ||
      collected.cases.size() >= attempt.use_alone->tests)
    return false;
  cut_short(attempt, EarlierTests::affordable);
  return true;
}

/// A process that has lacked memory may be in any state, so none of its later results counts either.
void OutcomeRecorder::cut_short(Attempt& attempt, EarlierTests earlier) {
  attempt.cut_short = {.earlier_are_too_long = earlier == EarlierTests::too_long};
  sink_.emit(assignment_of(attempt));
}

std::vector<WorkItem> OutcomeRecorder::close_cut_short(Attempt& attempt, Seconds now) {
  const CutShort cut = *attempt.cut_short;
  attempt.unshared = true;
  attempt.reported.clear();
  if (attempt.done == 0 || !attempt.has_rest() || run_.plan.jobs[attempt.job].isolate == Isolate::test ||
      (cut.may_divide && cut.earlier_are_too_long)) {
    std::vector<WorkItem> items = close_unfinished(attempt, now);
    for (WorkItem& item : items) item.unshared = true;
    return items;
  }

  // The failure may be the work of an earlier test, and must not get lost with that.
  const TestIndex failed = attempt.tests[attempt.done];
  WorkItem again = behind_tests_run(attempt);
  for (const auto& [test, reason] : std::exchange(attempt.doubted_skips, {})) again.lead_in.erase(test);
  if (again.purpose == Purpose::first || again.purpose == Purpose::steal) again.purpose = Purpose::rest;
  again.giver.reset();
  again.detached = again.detached || attempt.gave_tail;
  const auto later = std::ranges::upper_bound(again.tests, failed);
  if (!cut.may_divide || later == again.tests.end() || !attempt.lead_in.empty() ||
      has_dependants(run_.jobs[attempt.job], failed)) {
    return {again};
  }
  // Work with a lead-in cannot be divided, so the rest of a long file goes by itself.
  WorkItem rest{.job = again.job, .purpose = again.purpose, .tests = {later, again.tests.end()}};
  again.tests.erase(later, again.tests.end());
  return {again, continued(std::move(rest))};
}

WorkItem OutcomeRecorder::skips_again(const Attempt& attempt) const {
  WorkItem again{.job = attempt.job,
                 .purpose = attempt.purpose == Purpose::repeat ? Purpose::repeat : Purpose::rest,
                 .unshared = true,
                 .skips_to_confirm = attempt.doubted_skips};
  for (const auto& [test, reason] : attempt.doubted_skips) again.tests.push_back(test);
  return continued(std::move(again));
}

}  // namespace coord::schedule
