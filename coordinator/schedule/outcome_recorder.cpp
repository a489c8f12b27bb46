#include "coordinator/schedule/outcome_recorder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "coordinator/schedule/lead_in.hpp"
#include "coordinator/schedule/masked_exits.hpp"

namespace coord::schedule {
namespace {

bool ever_failed(const CaseRecord& test) {
  return std::ranges::any_of(test.tries, [](const Try& one) { return is_red(one.result.outcome); });
}

/// Only a failure changes an outcome, and only a green one.
bool outcome_stands(const CaseRecord& known, bool red) { return known.settled && (known.red() || !red); }

/// A test that lacks the earlier ones may fail in another way. The suite's own verdict is the first.
void keep_first_cause(Result& retry, const Result& first) {
  if (retry.outcome == first.outcome || ended_its_process(retry) || ended_its_process(first)) return;
  retry.text =
      fmt::format("{}\n[coord] Retried alone, it failed in another way:\n{}", first.text, retry.text);
  retry.outcome = first.outcome;
  retry.type = first.type;
  retry.message = first.message;
}

std::vector<JobId> pieces_in_session(const Plan& plan, JobId leader) {
  std::vector<JobId> jobs = plan.jobs[leader].joined.value_or(std::vector<JobId>{});
  jobs.insert(jobs.begin(), leader);
  std::erase_if(jobs, [&](JobId job) { return !plan.jobs[job].launch.selection.piece; });
  return jobs;
}

}  // namespace

OutcomeRecorder::OutcomeRecorder(const RunRecord& run, Sink& sink, int repeat)
    : run_(run), sink_(sink), rules_(run, repeat), pending_(run.jobs.size()) {
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    const JobRecord& record = run.jobs[job];
    for (TestIndex index = 0; index < record.cases.size(); ++index) {
      if (!record.is_collected(index)) pending_[job].unlisted[record.cases[index].test.id] = index;
    }
  }
}

void OutcomeRecorder::collect(Attempt& attempt, msg::Collected collected, Seconds now) {
  if (!run_.jobs[attempt.job].digest) {
    const std::vector<JobId> pieces = pieces_in_session(run_.plan, attempt.job);
    for (std::size_t at = 0; at < std::min(pieces.size(), collected.piece_views.size()); ++at)
      sink_.emit(event::PieceSeen{pieces[at], std::move(collected.piece_views[at])});
  }
  // An empty collection may come of an import error, and a retry may do better.
  if (collected.cases.empty() || run_.jobs[attempt.job].digest) return;
  // First, so that no journal holds a collection without its errors.
  record_collection_results(attempt, now);
  const auto first = static_cast<TestIndex>(run_.jobs[attempt.job].cases.size());
  attempt.tests.resize(collected.cases.size());
  std::iota(attempt.tests.begin(), attempt.tests.end(), first);
  sink_.emit(assignment_of(attempt));
  std::vector<std::string_view> ids;
  ids.reserve(collected.cases.size());
  for (const TestCase& test : collected.cases) ids.emplace_back(test.id);
  auto ties = tied_tests(ids, first, collected.ties);
  sink_.emit(event::CasesAdded{attempt.job, std::move(collected.cases), std::move(collected.digest),
                               std::move(ties)});
}

void OutcomeRecorder::test_ended(Attempt& attempt, msg::TestEnded ended, EarlierTests earlier, Seconds now) {
  if (doubts(attempt, ended, earlier)) return;
  const TestIndex test = attempt.tests[attempt.done];
  attempt.count_result(ended.await_teardown);
  Result& result = ended.result;
  if (!attempt.is<role::RunTests>()) return check_test(attempt, test, std::move(result), now);

  const bool red = is_red(result.outcome);
  const CaseRecord& known = run_.jobs[attempt.job].cases[test];
  attempt.had_trouble |= red || no_longer_passes(known, result);
  // Behind its earlier tests, a test does what it would in one process. That holds for the lead-in too.
  const bool in_order = attempt.purpose == Purpose::behind && result.type != error_type::not_run;
  if (attempt.lead_in.contains(test) && !(in_order && red && !ever_failed(known))) return;
  const bool is_dependant = attempt.purpose == Purpose::retry && known.settled && !known.red();
  // What it was skipped for has failed again, so its first outcome stands.
  if (is_dependant && is_tied_to(run_.jobs[attempt.job], test, attempt.failed)) return;
  bool replaces = in_order || is_dependant;
  // It may have got its outcome as the lead-in of another process, while this one ran it.
  if (!replaces && outcome_stands(known, red)) return;
  if (in_order && red != known.last_failed()) {
    sink_.emit(event::Warning{
        attempt.job,
        fmt::format("it is no longer divided, since {} depends on the tests around it", known.test.id)});
  }
  // The subtest that is skipped now may be the one that failed.
  const bool skips_subtest = result.type == "subtest.skip";
  if (!replaces && !red && (!is_pass(result.outcome) || skips_subtest) && known.last_failed() &&
      rules_.has_failed({attempt.job, test})) {
    const std::string_view how = skips_subtest ? "partly skipped" : name_of(result.outcome);
    sink_.emit(event::Warning{
        attempt.job,
        fmt::format("{} was {} where it was retried, so its failure stands", known.test.id, how)});
    return;
  }

  const Next next = rules_.after_test(attempt, test, result, earlier);
  if (red) attempt.failed.push_back(test);
  if (next == Next::retry) attempt.to_retry.push_back(test);
  if (next == Next::repeat) attempt.to_repeat.push_back(test);
  if (next == Next::run_behind) pending_[attempt.job].to_run_behind.insert(test);

  if (red && earlier == EarlierTests::too_long && lacks_earlier_tests(run_, attempt, test, result))
    result.text +=
        "\n[coord] It ran without the earlier tests of its file. `split = false` keeps a file whole.";
  if (result.type == error_type::not_run && known.last_failed()) result = known.result();
  if (red && !replaces && attempt.purpose == Purpose::retry && known.last_failed())
    keep_first_cause(result, known.result());
  const auto try_of = [&](Result one) {
    return event::TestEnded{.job = attempt.job,
                            .test = test,
                            .attempt = attempt.id,
                            .at = now,
                            .result = std::move(one),
                            .will_rerun = true,
                            .replaces = std::exchange(replaces, false),
                            .await_teardown = attempt.await_teardown()};
  };
  for (Result& rerun : ended.earlier) sink_.emit(try_of(std::move(rerun)));
  event::TestEnded last = try_of(std::move(result));
  last.will_rerun = next != Next::settle;
  last.awaits_earlier_tests = next == Next::run_behind;
  last.excused = red && attempt.gpu_retired;
  sink_.emit(std::move(last));
}

/// For a test that has its outcome, and runs for the sake of its process's exit or of a GPU.
void OutcomeRecorder::check_test(Attempt& attempt, TestIndex test, Result result, Seconds now) {
  if (is_red(result.outcome)) attempt.failed.push_back(test);
  auto* check = std::get_if<role::CheckExit>(&attempt.role);
  if (check == nullptr) return;
  const CaseRecord& known = run_.jobs[attempt.job].cases[test];
  check->did_less |= no_longer_passes(known, result);
  auto error = error_in_check(run_, attempt, test, std::move(result));
  const auto is_error = [](const msg::Reported& reported) { return is_red(reported.result.outcome); };
  if (error && std::ranges::none_of(attempt.reported, is_error))
    report(attempt, {attempt.id, file_case(run_.plan.jobs[attempt.job].file()), std::move(*error)}, now);
}

void OutcomeRecorder::report(Attempt& attempt, msg::Reported reported, Seconds now) {
  if (doubts(attempt, reported)) return;
  if (!attempt.is<role::JudgeGpu>())
    sink_.emit(event::Reported{attempt.id, reported.test, reported.result, reported.earlier});
  take_report(attempt, std::move(reported), now);
}

void OutcomeRecorder::restore_reports(Attempt& attempt, Seconds now) {
  const auto reports = run_.open_attempts.at(attempt.id).reports;
  for (const event::Reported& report : reports)
    take_report(attempt, {attempt.id, report.test, report.result, report.earlier}, now);
}

void OutcomeRecorder::take_report(Attempt& attempt, msg::Reported reported, Seconds now) {
  if (reported.result.outcome == Outcome::skipped && reported.test.id == run_.plan.jobs[attempt.job].file())
    attempt.file_skip = reported.result;
  attempt.reported.push_back(std::move(reported));
  if (!attempt.tests.empty()) record_collection_results(attempt, now);
}

/// Beside tests that do run, what collection found is final, and must not wait for an end that may never
/// come.
void OutcomeRecorder::record_collection_results(Attempt& attempt, Seconds now) {
  auto* own = std::get_if<role::RunTests>(&attempt.role);
  const bool defines_collection =
      own != nullptr && (!run_.jobs[attempt.job].digest || attempt.purpose == Purpose::first);
  std::erase_if(attempt.reported, [&](msg::Reported& reported) {
    const bool red = is_red(reported.result.outcome);
    if (red && reported.result.type != error_type::collection) return false;
    if (!defines_collection) {  // An error is news unless the report has it for good.
      const auto& unlisted = pending_[attempt.job].unlisted;
      const auto known = unlisted.find(reported.test.id);
      return !red || (known != unlisted.end() && run_.jobs[attempt.job].cases[known->second].red());
    }
    const TestIndex index = unlisted_case(attempt.job, std::move(reported.test));
    const CaseRecord& known = run_.jobs[attempt.job].cases[index];
    if (!known.settled || (red && !known.red()))
      sink_.emit(event::TestEnded{attempt.job, index, attempt.id, now, std::move(reported.result)});
    own->retries_file_error = false;
    return true;
  });
}

TestIndex OutcomeRecorder::unlisted_case(JobId job, TestCase test) {
  const auto [found, added] = pending_[job].unlisted.emplace(test.id, run_.jobs[job].cases.size());
  if (added) sink_.emit(event::CasesAdded{.job = job, .cases = {std::move(test)}});
  return found->second;
}

bool OutcomeRecorder::record_reported(Attempt& attempt, Next next, Seconds now) {
  const bool collects = run_.plan.jobs[attempt.job].launch.collects();
  bool any_again = false;
  for (msg::Reported& reported : std::exchange(attempt.reported, {})) {
    const Outcome outcome = reported.result.outcome;
    const bool red = is_red(outcome);
    const TestIndex index = unlisted_case(attempt.job, std::move(reported.test));
    const CaseRecord& known = run_.jobs[attempt.job].cases[index];
    if (outcome_stands(known, red)) continue;  // A command runs whole, so a rerun repeats such cases.
    if (!red && !is_pass(outcome) && known.last_failed()) continue;  // That failure stands.
    const bool again = red ? next == Next::retry : next == Next::repeat && outcome != Outcome::skipped;
    any_again = any_again || again;
    if (red && (!collects || attempt.tests.empty())) attempt.failed.push_back(index);
    for (Result& rerun : reported.earlier)
      sink_.emit(event::TestEnded{attempt.job, index, attempt.id, now, std::move(rerun), true});
    sink_.emit(event::TestEnded{attempt.job, index, attempt.id, now, std::move(reported.result), again});
  }
  return any_again;
}

std::optional<WorkItem> OutcomeRecorder::take_back_failure(TestRef victim) {
  const JobRecord& record = run_.jobs[victim.job];
  const CaseRecord& known = record.cases[victim.test];
  rules_.refund({victim.job, record.is_collected(victim.test) ? std::optional(victim.test) : std::nullopt});
  if (!known.last_failed()) return std::nullopt;
  const bool was_settled = known.settled;
  sink_.emit(event::TestReopened{.job = victim.job, .test = victim.test, .excused = true});
  return was_settled ? std::optional(rerun(victim)) : std::nullopt;
}

void OutcomeRecorder::restart(JobId job) {
  sink_.emit(event::JobRestarted{job});
  pending_[job] = {};
  rules_.forget(job);
}

void OutcomeRecorder::abandon(const WorkItem& item, const Result& result, Seconds now) {
  const JobRecord& record = run_.jobs[item.job];
  const bool for_exit = item.is<role::CheckExit>() && is_red(result.outcome);
  if ((!item.is<role::RunTests>() && !for_exit) || item.purpose == Purpose::steal) return;
  std::vector<TestIndex> tests = for_exit ? std::vector<TestIndex>{} : item.tests;
  if (tests.empty() && (for_exit || is_green(record)))
    tests.push_back(unlisted_case(item.job, file_case(run_.plan.jobs[item.job].file())));
  for (const TestIndex test : tests) {
    const CaseRecord& known = record.cases[test];
    // A failure stands unless it is in doubt. A file's own pass does not, if one of its exits is unknown.
    const bool in_doubt = known.awaits_earlier_tests && is_red(result.outcome);
    const bool stands =
        (known.settled && !for_exit) || (known.last_failed() && !in_doubt) || item.lead_in.contains(test);
    if (!stands) sink_.emit(event::TestEnded{item.job, test, std::nullopt, now, result});
  }
}

}  // namespace coord::schedule
