#include <algorithm>
#include <functional>
#include <utility>

#include "coordinator/schedule/lead_in.hpp"
#include "coordinator/schedule/masked_exits.hpp"
#include "coordinator/schedule/outcome_recorder.hpp"

namespace coord::schedule {
namespace {

using event::ExitState;

bool is_red_report(const msg::Reported& reported) { return is_red(reported.result.outcome); }
bool has_red_report(const Attempt& attempt) { return std::ranges::any_of(attempt.reported, is_red_report); }

/// The same work again, less the tests that have a result.
WorkItem rest_of(const Attempt& attempt) {
  WorkItem rest = static_cast<const WorkItem&>(attempt);
  rest.tests.erase(rest.tests.begin(), rest.tests.begin() + static_cast<std::ptrdiff_t>(attempt.done));
  rest.giver.reset();
  rest.alone = rest.alone && attempt.done == 0;
  if (!rest.tests.empty() && (rest.purpose == Purpose::first || rest.purpose == Purpose::steal))
    rest.purpose = Purpose::rest;
  return rest;
}

/// What may be why its node was lost or its GPU reset. Nothing between two tests: the work goes on from
/// there, so it cannot go round in circles.
std::optional<Subject> suspect_in(const Attempt& attempt) {
  const bool own_tests = attempt.is<role::RunTests>();
  if (own_tests && attempt.in_test() && !attempt.lead_in.contains(attempt.tests[attempt.done]))
    return Subject{attempt.job, attempt.tests[attempt.done]};
  if (own_tests && attempt.lead_in.empty() && attempt.done > 0 && attempt.has_rest()) return std::nullopt;
  return Subject{attempt.job};
}

}  // namespace

std::vector<WorkItem> OutcomeRecorder::close(Attempt& attempt, AttemptEnd how, Seconds now) {
  if (attempt.is_new_taker() || attempt.is<role::JudgeGpu>() || attempt.is<role::Discard>()) return {};
  std::vector<WorkItem> items;
  for (WorkItem& next : attempt.cut_short         ? close_cut_short(attempt, now)
                        : attempt.reset           ? close_reset(attempt, now)
                        : how == AttemptEnd::ran  ? close_ran(attempt, now)
                        : how == AttemptEnd::lost ? close_lost(attempt, now)
                                                  : close_unfinished(attempt, now))
    add_items(items, std::move(next));
  // Of a command that runs again, it is the last exit that counts.
  const bool exit_counts = run_.plan.jobs[attempt.job].launch.collects() || items.empty();
  if (auto tests = exit_counts ? tests_behind_masked_exit(run_, attempt) : std::nullopt) {
    sink_.emit(event::ExitJudged{attempt.job, attempt.id, ExitState::unseen, std::move(*tests)});
    items.push_back(exit_check(attempt.job, attempt.id));
  }
  if (auto tests = tests_awaiting_teardown(run_, attempt); !tests.empty())
    sink_.emit(event::ExitJudged{attempt.job, attempt.id, ExitState::unseen, std::move(tests), true});
  for (const AttemptId of :
       how == AttemptEnd::ran ? teardowns_shown_by(run_, attempt) : std::vector<AttemptId>{})
    sink_.emit(event::ExitJudged{attempt.job, of, ExitState::clean});
  if (!attempt.doubted_skips.empty()) add_items(items, skips_again(attempt));
  Resources avoid = attempt.place.resources();
  avoid.insert(attempt.avoid.begin(), attempt.avoid.end());
  add_retries(items, attempt.job, attempt.to_retry, avoid);
  if (!attempt.to_repeat.empty()) add_items(items, {attempt.job, Purpose::repeat, attempt.to_repeat});
  return items;
}

bool OutcomeRecorder::ran_all_it_was_to(const Attempt& attempt) const {
  return !attempt.has_rest() || (run_.plan.jobs[attempt.job].isolate == Isolate::test && attempt.done > 0);
}

std::vector<WorkItem> OutcomeRecorder::close_ran(Attempt& attempt, Seconds now) {
  if (attempt.is<role::CheckExit>()) return close_check(attempt, now);
  bool& retries_file_error = std::get<role::RunTests>(attempt.role).retries_file_error;
  if (const auto error = run_.jobs[attempt.job].start_error; error && attempt.file_skip) {
    attempt.reported = {{attempt.id, error->test, error->result}};  // A skip clears no error.
    record_reported(attempt, Next::settle, now);
    if (!attempt.tests.empty()) abandon(rest_of(attempt), *attempt.file_skip, now);
    return {};
  }
  // The rest of a file may land where a skip holds that did not where it began.
  if (attempt.file_skip && !attempt.collected() &&
      (attempt.purpose != Purpose::first || retries_file_error)) {
    abandon(rest_of(attempt), *attempt.file_skip, now);
    return {};
  }
  const bool collects = run_.plan.jobs[attempt.job].launch.collects();
  const bool red = has_red_report(attempt);
  Next next = red ? rules_.after_file_error(attempt) : Next::settle;
  const bool stalled =
      attempt.done == 0 && (red || attempt.has_rest() || (!attempt.collected() && attempt.reported.empty()));
  if (stalled && (collects || attempt.reported.empty())) return close_without_progress(attempt, next, now);

  if (!red && !collects) next = rules_.after_command_passed(attempt.job);
  if (red && collects) {
    const ExitState state = next == Next::retry ? ExitState::died_and_is_retried : ExitState::died;
    sink_.emit(event::ExitJudged{attempt.job, attempt.id, state, tests_run_by(attempt)});
  }
  const bool again = record_reported(attempt, next, now);
  if (retries_file_error && !red && ran_all_it_was_to(attempt)) clear_file_error(attempt, now);
  if (red || ran_all_it_was_to(attempt)) retries_file_error = false;

  std::vector<WorkItem> items;
  if (attempt.has_rest()) items.push_back(rest_of(attempt));
  if ((again && !red) || (!again && red && !collects && repeats_beside_quarantined(attempt.job)))
    items.push_back({attempt.job, Purpose::repeat});
  if (again && red) {
    items.push_back(collects ? exit_check(attempt.job, attempt.id) : rerun({attempt.job}));
    items.back().avoid = attempt.place.resources();
  }
  return items;
}

bool OutcomeRecorder::repeats_beside_quarantined(JobId job) {
  const JobRecord& record = run_.jobs[job];
  if (!fails_only_in_quarantine(record) || rules_.after_command_passed(job) != Next::repeat) return false;
  bool any = false;
  for (TestIndex test = 0; test < record.cases.size(); ++test) {
    if (!record.cases[test].settled || !is_pass(record.cases[test].result().outcome)) continue;
    sink_.emit(event::TestReopened{job, test});
    any = true;
  }
  return any;
}

std::vector<WorkItem> OutcomeRecorder::close_check(Attempt& attempt, Seconds now) {
  if (!run_.plan.jobs[attempt.job].launch.collects()) judge_command_check(run_, attempt);
  const role::CheckExit check = std::get<role::CheckExit>(attempt.role);
  event::ExitJudged exit = run_.jobs[attempt.job].open_exits.at(check.of);
  const bool was_unseen = exit.state == ExitState::unseen;
  if (auto error = has_red_report(attempt) ? std::nullopt : error_of_short_check(run_, attempt))
    attempt.reported.push_back(
        {attempt.id, file_case(run_.plan.jobs[attempt.job].file()), std::move(*error)});
  if (has_red_report(attempt)) {
    const Next next = rules_.after_file_error(attempt);
    exit.state = next == Next::retry ? ExitState::died_and_is_retried : ExitState::died;
    sink_.emit(exit);
    if (!record_reported(attempt, next, now)) return {};
    WorkItem again = exit_check(attempt.job, check.of);
    again.avoid = attempt.place.resources();
    return {again};
  }
  // Only a process that did the same can stand for one that died.
  const bool has_run = attempt.done > 0 || attempt.tests.empty();
  const bool is_clean = has_run && (was_unseen || (!attempt.has_rest() && !check.did_less));
  if (is_clean && drop_masking_tests(run_, attempt, exit.tests)) {
    exit.state = ExitState::unseen;
    sink_.emit(std::move(exit));
    return {exit_check(attempt.job, check.of)};
  }
  if (!is_clean && was_unseen) {
    abandon(attempt, error_result(error_type::not_run, "not run: no process of it was seen to exit"), now);
    return {};
  }
  exit.state = is_clean ? ExitState::clean : ExitState::died;
  sink_.emit(std::move(exit));
  if (is_clean) clear_file_error(attempt, now);
  return {};
}

void OutcomeRecorder::clear_file_error(const Attempt& recheck, Seconds now) {
  const JobRecord& record = run_.jobs[recheck.job];
  const auto& unlisted = pending_[recheck.job].unlisted;
  const auto file = unlisted.find(run_.plan.jobs[recheck.job].file());
  const auto waits = [](const auto& exit) { return waits_for_green_job(exit.second); };
  if (!std::ranges::all_of(record.open_exits, waits) || file == unlisted.end()) return;
  const CaseRecord& known = record.cases[file->second];
  if (known.last_failed() && !known.settled)
    sink_.emit(event::TestEnded{recheck.job, file->second, recheck.id, now});
}

/// The process ended before its first test.
std::vector<WorkItem> OutcomeRecorder::close_without_progress(Attempt& attempt, Next after_error,
                                                              Seconds now) {
  const auto cause = std::ranges::find_if(attempt.reported, is_red_report);
  const bool red = cause != attempt.reported.end();
  WorkItem rest = rest_of(attempt);
  if (!red && rules_.after_idle_process(attempt.job) == Next::run_again) return {rest};
  if (after_error == Next::retry) {
    sink_.emit(event::Warning{
        attempt.job, fmt::format("it was started again after this: {}", first_line(cause->result.message))});
    if (rest.purpose != Purpose::behind) rest.purpose = Purpose::retry;
    rest.avoid.merge(attempt.place.resources());
    return {rest};
  }
  record_reported(attempt, Next::settle, now);
  const char* type = attempt.tests.empty() ? error_type::exit : error_type::not_run;
  if (!red || !attempt.tests.empty())
    abandon(rest, error_result(type, "its process ended before it ran any test"), now);
  return {};
}

WorkItem OutcomeRecorder::behind_tests_run(const Attempt& attempt) const {
  WorkItem again = static_cast<const WorkItem&>(attempt);
  for (const TestIndex test : tests_run_by(attempt)) again.lead_in.insert(test);
  std::erase_if(again.tests, [&](TestIndex test) {
    return again.lead_in.contains(test) && ended_its_process(run_.jobs[attempt.job].cases[test]);
  });
  return again;
}

std::vector<WorkItem> OutcomeRecorder::close_unfinished(Attempt& attempt, Seconds now) {
  const bool collects = run_.plan.jobs[attempt.job].launch.collects();
  const bool red = has_red_report(attempt);
  // Such an error is a process's last word, so nothing was cut off but the news of its end.
  if (red && collects && !attempt.tests.empty()) return close_ran(attempt, now);
  if (const auto* check = std::get_if<role::CheckExit>(&attempt.role)) {
    WorkItem again = exit_check(attempt.job, check->of);
    again.alone = attempt.alone;
    return {again};
  }
  if (red && !collects) {
    // More of its cases may have been on their way, so it runs again. What has failed still counts.
    std::erase_if(attempt.reported, std::not_fn(is_red_report));
    const Next next = rules_.after_file_error(attempt);
    return {record_reported(attempt, next, now) ? rerun({attempt.job})
                                                : WorkItem{attempt.job, Purpose::first}};
  }
  if (attempt.has_rest() && (attempt.purpose == Purpose::behind || !attempt.lead_in.empty())) {
    // Its later tests still need the earlier ones.
    const WorkItem again = behind_tests_run(attempt);
    return again.tests.empty() ? std::vector<WorkItem>{} : std::vector{again};
  }

  std::vector<WorkItem> items;
  if (attempt.tests.empty() || attempt.has_rest()) items.push_back(continued(rest_of(attempt)));
  if (attempt.tests.empty() || !ran_all_it_was_to(attempt)) return items;
  const JobRecord& record = run_.jobs[attempt.job];
  if (ended_its_process(record.cases[attempt.tests[attempt.done - 1]])) return items;
  if (!record.open_exits.contains(attempt.id))
    sink_.emit(event::ExitJudged{attempt.job, attempt.id, ExitState::unseen, tests_run_by(attempt)});
  items.push_back(exit_check(attempt.job, attempt.id));
  return items;
}

std::vector<WorkItem> OutcomeRecorder::close_lost(Attempt& attempt, Seconds now) {
  const auto suspect = attempt.started() && !has_red_report(attempt) ? suspect_in(attempt) : std::nullopt;
  if (!suspect || rules_.after_lost_node(*suspect) == Next::run_again) return close_unfinished(attempt, now);
  return blame(attempt, *suspect,
               error_result(error_type::crash,
                            "two agents in a row were lost while it ran, so it was not sent to a third"),
               now);
}

std::vector<WorkItem> OutcomeRecorder::close_reset(Attempt& attempt, Seconds now) {
  const GpuReset& reset = *attempt.reset;
  const bool had_ended = has_red_report(attempt) ||
                         (attempt.done > 0 && !attempt.in_test() &&
                          ended_its_process(run_.jobs[attempt.job].cases[attempt.tests[attempt.done - 1]]));
  const auto suspect = reset.while_running && !had_ended ? suspect_in(attempt) : std::nullopt;
  const Next next = suspect ? rules_.after_gpu_reset(*suspect, attempt.alone) : Next::run_again;
  if (next == Next::settle && attempt.in_test() && attempt.lead_in.contains(attempt.tests[attempt.done])) {
    // It has its outcome, and the tests that it runs for are not to blame. They do without it.
    attempt.tests.erase(attempt.tests.begin() + static_cast<std::ptrdiff_t>(attempt.done));
    attempt.alone = false;
    return attempt.tests.empty() ? std::vector<WorkItem>{} : close_unfinished(attempt, now);
  }
  if (next == Next::settle) {
    Result result = reset.failure.value_or(Result{});
    result.text = result.message + (result.text.empty() ? "" : "\n" + result.text);
    result.outcome = Outcome::error;
    result.type = error_type::crash;
    result.message = "its GPU was reset while it ran, and again when it ran alone on a node: " + reset.reason;
    return blame(attempt, *suspect, std::move(result), now);
  }

  std::vector<WorkItem> items;
  if (next == Next::run_alone && suspect->test && attempt.lead_in.empty() &&
      attempt.purpose != Purpose::behind && !has_dependants(run_.jobs[attempt.job], *suspect->test)) {
    // Only the test that was running has to wait for an empty node.
    WorkItem test = rest_of(attempt);
    WorkItem others = test;
    test.tests.resize(1);
    others.tests.erase(others.tests.begin());
    others.alone = false;
    items.push_back(continued(std::move(test)));
    if (!others.tests.empty()) items.push_back(continued(std::move(others)));
  } else {
    items = close_unfinished(attempt, now);
  }
  if (next == Next::run_alone && !items.empty()) {
    items.front().alone = true;
    items.front().avoid = attempt.place.resources();
  }
  return items;
}

std::vector<WorkItem> OutcomeRecorder::blame(Attempt& attempt, const Subject& subject, Result result,
                                             Seconds now) {
  if (subject.test) {
    ++attempt.done;
    attempt.alone = false;
    sink_.emit(event::TestEnded{.job = attempt.job,
                                .test = *subject.test,
                                .attempt = attempt.id,
                                .at = now,
                                .result = std::move(result),
                                .replaces = run_.jobs[attempt.job].cases[*subject.test].settled,
                                .await_teardown = attempt.await_teardown()});
    return close_unfinished(attempt, now);
  }
  if (attempt.tests.empty() || (attempt.is<role::RunTests>() && attempt.has_rest())) {
    abandon(rest_of(attempt), result, now);
    return {};
  }
  // Only its exit was left to see.
  const auto* check = std::get_if<role::CheckExit>(&attempt.role);
  const AttemptId of = check != nullptr ? check->of : attempt.id;
  abandon({.job = attempt.job, .role = role::CheckExit{of}}, result, now);
  sink_.emit(event::ExitJudged{attempt.job, of, ExitState::died});
  return {};
}

}  // namespace coord::schedule
