#include "coordinator/schedule/masked_exits.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

#include "coordinator/schedule/lead_in.hpp"

namespace coord::schedule {
namespace {

constexpr std::string_view way_to_tell =
    "Have it leave out just the tests in COORD_LEAVE_OUT, or exit with 0 if only tests of its report have "
    "failed, or use a `runner` other than \"command\"";

bool failed_in_quarantine(const CaseRecord& test) { return test.last_failed() && is_in_quarantine(test); }

bool has_quarantined_failure(const CaseRecord& test) {
  return std::ranges::any_of(test.tries,
                             [](const Try& one) { return is_red(one.result.outcome) && one.quarantine; });
}

const event::ExitJudged& exit_of(const RunRecord& run, const Attempt& check) {
  return run.jobs[check.job].open_exits.at(std::get<role::CheckExit>(check.role).of);
}

/// A Python worker tells its session of no quarantined failure, so it takes one that ends the session.
bool ended_python_session(const Job& job, const Attempt& attempt, const Result& last) {
  const auto shows = [&](const std::string& sign) {
    return contains(last.message, sign) || contains(last.text, sign) || contains(last.err, sign);
  };
  const bool has_ranks = !job.launch.wrapper.empty() || job.needs.nodes > 1;
  return ended_its_process(last) || attempt.has_rest() || has_ranks ||
         std::ranges::any_of(job.launch.poison, shows);
}

std::optional<std::vector<TestIndex>> cases_behind_masked_status(const Job& job, const JobRecord& record) {
  const auto masks = [](const CaseRecord& test) {
    return test.last_failed() && test.result().rerun == Rerun::whole_command;
  };
  if (!record.open_exits.empty() || !fails_only_in_quarantine(record) ||
      std::ranges::none_of(record.cases, masks))
    return std::nullopt;
  std::vector<TestIndex> tests;
  for (TestIndex test = 0; test < record.cases.size(); ++test) {
    const CaseRecord& known = record.cases[test];
    if (known.test.id != job.file() && !known.tries.empty() && is_pass(known.result().outcome))
      tests.push_back(test);
  }
  return tests;
}

Result file_error(std::string_view how, Result result) {
  result.outcome = Outcome::error;
  result.message = fmt::format("{}: {}", how, result.message);
  return result;
}

Result status_stands(std::string_view why) {
  return error_result(
      error_type::exit,
      fmt::format("the command's exit status may tell of more than its quarantined failures, and when it was "
                  "asked to run without them, {}. {}",
                  why, way_to_tell));
}

std::optional<Result> error_in_command_check(const RunRecord& run, Attempt& check) {
  const JobRecord& record = run.jobs[check.job];
  const std::vector<TestIndex>& wanted = exit_of(run, check).tests;
  std::set<TestIndex> missing(wanted.begin(), wanted.end());
  std::unordered_map<std::string_view, TestIndex> places;
  for (TestIndex test = 0; test < record.cases.size(); ++test)
    places.emplace(record.cases[test].test.id, test);

  for (const msg::Reported& reported : check.reported) {
    const Result& result = reported.result;
    const auto place = places.find(reported.test.id);
    const bool was_wanted = place != places.end() && missing.erase(place->second) > 0;
    if (!is_red(result.outcome)) continue;
    if (reported.test.id == run.plan.jobs[check.job].file()) {
      // This is how pytest says that no test is left.
      if (wanted.empty() && result.message.ends_with(" status 5")) continue;
      return file_error("without its quarantined tests", result);
    }
    if (place == places.end() || !is_in_quarantine(record.cases[place->second]))
      return file_error(fmt::format("without its quarantined tests, {} failed", reported.test.id), result);
    if (was_wanted) {
      check.failed.push_back(place->second);
    } else if (result.rerun != Rerun::alone) {
      return status_stands(reported.test.id + " failed again");
    }
  }
  if (missing.empty()) return std::nullopt;
  return status_stands(fmt::format("it left out {} too", record.cases[*missing.begin()].test.id));
}

}  // namespace

bool is_in_quarantine(const CaseRecord& test) { return !test.tries.empty() && test.tries.back().quarantine; }

bool fails_only_in_quarantine(const JobRecord& job) {
  const auto failures = std::ranges::count_if(job.cases, &CaseRecord::last_failed);
  return failures > 0 && failures == std::ranges::count_if(job.cases, failed_in_quarantine);
}

bool is_green(const JobRecord& job) {
  return std::ranges::none_of(job.cases, &CaseRecord::last_failed) || fails_only_in_quarantine(job);
}

bool no_longer_passes(const CaseRecord& test, const Result& result) {
  return !test.tries.empty() && is_pass(test.result().outcome) && !is_pass(result.outcome);
}

bool may_be_of_shared_fixture(const Job& job, const Result& result) {
  return result.rerun == Rerun::behind_earlier && !is_native(job.launch.runner);
}

std::optional<std::vector<TestIndex>> tests_behind_masked_exit(const RunRecord& run, const Attempt& attempt) {
  const Job& job = run.plan.jobs[attempt.job];
  const JobRecord& record = run.jobs[attempt.job];
  if (!attempt.is<role::RunTests>() || record.open_exits.contains(attempt.id)) return std::nullopt;
  if (!job.launch.collects()) return cases_behind_masked_status(job, record);
  if (attempt.done == 0) return std::nullopt;

  std::vector<TestIndex> tests = tests_run_by(attempt);
  const auto masks = [&](TestIndex test) { return failed_in_quarantine(record.cases[test]); };
  const bool is_program = is_native(job.launch.runner);
  const bool is_masked =
      is_program
          ? std::ranges::any_of(tests, masks)
          : masks(tests.back()) && ended_python_session(job, attempt, record.cases[tests.back()].result());
  if (!is_masked) return std::nullopt;
  // Any other failure either stands, or is retried in a process whose exit counts.
  std::erase_if(tests, [&](TestIndex test) {
    return record.cases[test].tries.empty() || record.cases[test].last_failed();
  });
  if (!tests.empty()) return tests;
  // A script's own code and the hooks of a session run even without tests, and no other process shows them.
  const auto collected = record.cases.begin() + record.collected_from;
  const bool none_shows_it =
      !is_program && record.open_exits.empty() &&
      std::all_of(collected, collected + record.collected_count, std::mem_fn(&CaseRecord::quarantined));
  return none_shows_it ? std::optional(tests) : std::nullopt;
}

std::vector<TestIndex> tests_awaiting_teardown(const RunRecord& run, const Attempt& attempt) {
  const JobRecord& record = run.jobs[attempt.job];
  if (!attempt.is<role::RunTests>() || attempt.await_teardown() == 0 ||
      record.open_exits.contains(attempt.id))
    return {};
  WorkItem check{.tests = tests_run_by(attempt)};
  check.tests.erase(check.tests.begin(), check.tests.end() - attempt.await_teardown());
  // That may be what ended the process, and it would end the next one too.
  if (record.cases[check.tests.back()].last_failed()) check.tests.pop_back();
  // A test that failed has its teardown in its retry.
  const auto runs_anyway = [&](TestIndex test) {
    return record.cases[test].tries.empty() || record.cases[test].last_failed();
  };
  if (std::ranges::all_of(check.tests, runs_anyway)) return {};
  add_tied_tests(check, record);
  return std::move(check.tests);
}

bool waits_for_green_job(const event::ExitJudged& exit) {
  return exit.for_teardown && exit.state == event::ExitState::unseen;
}

std::vector<AttemptId> teardowns_shown_by(const RunRecord& run, const Attempt& attempt) {
  const auto& exits = run.jobs[attempt.job].open_exits;
  if (!attempt.is<role::RunTests>() || attempt.had_trouble || !attempt.doubted_skips.empty() ||
      attempt.has_rest() || exits.contains(attempt.id))
    return {};
  std::vector<AttemptId> shown;
  for (const auto& [id, exit] : exits) {
    if (waits_for_green_job(exit) && std::ranges::includes(attempt.tests, exit.tests)) shown.push_back(id);
  }
  return shown;
}

bool drop_masking_tests(const RunRecord& run, const Attempt& check, std::vector<TestIndex>& tests) {
  const auto dropped = std::erase_if(tests, [&](TestIndex test) {
    return is_in_quarantine(run.jobs[check.job].cases[test]) && std::ranges::count(check.failed, test) > 0;
  });
  return dropped > 0 && !(tests.empty() && is_native(run.plan.jobs[check.job].launch.runner));
}

std::optional<Result> error_in_check(const RunRecord& run, const Attempt& check, TestIndex test,
                                     Result result) {
  const JobRecord& record = run.jobs[check.job];
  const CaseRecord& known = record.cases[test];
  const bool for_teardown = exit_of(run, check).for_teardown;
  const auto teardown_error = [&](std::string_view how) {
    return file_error(
        fmt::format("when its tests ran again to show the end of their process, {} {}", known.test.id, how),
        std::move(result));
  };
  // Its fixtures may not have been set up.
  if (for_teardown && result.outcome == Outcome::skipped && no_longer_passes(known, result))
    return teardown_error("was skipped");
  if (!is_red(result.outcome)) return std::nullopt;
  const bool is_covered =
      is_in_quarantine(known) && !may_be_of_shared_fixture(run.plan.jobs[check.job], result);
  // The check is repeated without it. A process that died can only be cleared by all of its tests.
  if (is_covered && exit_of(run, check).state == event::ExitState::unseen) return std::nullopt;
  if (ended_its_process(result))
    return file_error(known.test.id + " ended the process that was to show this file's exit",
                      std::move(result));
  // A mere failure does not stand in the way of the teardown. One that was seen before has its own retry.
  const bool is_of_fixture = may_be_of_shared_fixture(run.plan.jobs[check.job], result) ||
                             (result.outcome == Outcome::error && result.rerun == Rerun::never);
  const bool is_known = known.last_failed() && known.result().rerun == result.rerun;
  if (for_teardown ? is_of_fixture || result.outcome == Outcome::error : is_of_fixture && !is_known)
    return teardown_error("had an error");
  // Any failure masks the exit anew.
  if (is_covered || known.last_failed() || std::ranges::none_of(record.cases, has_quarantined_failure))
    return std::nullopt;
  return file_error(fmt::format("without its quarantined tests, {} failed", known.test.id),
                    std::move(result));
}

std::optional<Result> error_of_short_check(const RunRecord& run, const Attempt& check) {
  const event::ExitJudged& exit = exit_of(run, check);
  std::vector<TestIndex> tests = exit.tests;
  if (!exit.for_teardown || (!check.has_rest() && check.await_teardown() == 0) ||
      (exit.state == event::ExitState::unseen && drop_masking_tests(run, check, tests)))
    return std::nullopt;
  return error_result(error_type::exit,
                      "a process ended before a teardown, and so did the one that ran its tests again");
}

void judge_command_check(const RunRecord& run, Attempt& check) {
  std::optional<Result> error = error_in_command_check(run, check);
  check.reported.clear();
  if (error)
    check.reported.push_back({check.id, file_case(run.plan.jobs[check.job].file()), std::move(*error)});
}

}  // namespace coord::schedule
