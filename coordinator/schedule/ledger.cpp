#include "coordinator/schedule/ledger.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "coordinator/schedule/lead_in.hpp"

namespace coord::schedule {
namespace {

constexpr int most_nodes_lost = 2;
constexpr int most_idle_attempts = 3;

bool is_red_report(const msg::Reported& reported) { return is_red(reported.result.outcome); }
bool last_failed(const CaseRecord& test) { return !test.tries.empty() && is_red(test.result().outcome); }

bool ever_failed(const CaseRecord& test) {
  return std::ranges::any_of(test.tries, [](const Try& one) { return is_red(one.result.outcome); });
}

/// Runs tests that have their outcomes once more, only to see how their process ends.
Piece exit_check(JobId job, std::vector<TestIndex> tests) {
  return {.job = job, .purpose = Purpose::rest, .tests = std::move(tests), .shadow = true};
}

bool is_exit_check(const Piece& piece) {
  return piece.shadow && piece.purpose == Purpose::rest && !piece.witness;
}

/// The same work again, less the tests that have a result.
Piece rest_of(const Attempt& attempt) {
  Piece rest = static_cast<const Piece&>(attempt);
  rest.tests.erase(rest.tests.begin(), rest.tests.begin() + static_cast<std::ptrdiff_t>(attempt.done));
  rest.giver.reset();
  if (!rest.tests.empty() && (rest.purpose == Purpose::first || rest.purpose == Purpose::steal))
    rest.purpose = Purpose::rest;
  return rest;
}

bool gave_up_on(const Job& job, const CaseRecord& test) {
  return job.launch.collects() && test.red() && test.result().type != error_type::collection;
}

/// A command runs whole, so a rerun repeats cases that are settled, and only a retry may clear a red one.
/// A green one gives way to any failure.
/// A file's error gives way only to a recheck.
bool replaces_outcome(const Attempt& attempt, bool collects, const CaseRecord& known, bool red) {
  if (!collects) return known.red() ? attempt.purpose == Purpose::retry : red;
  return known.red() != red && (red || attempt.rechecks_file);
}

/// A test that lacks the earlier ones may fail in another way. The suite's own verdict is the first.
void keep_first_cause(Result& retry, const Result& first) {
  if (retry.outcome == first.outcome || ended_its_process(retry) || ended_its_process(first)) return;
  retry.text =
      fmt::format("{}\n[coord] Retried alone, it failed in another way:\n{}", first.text, retry.text);
  retry.outcome = first.outcome;
  retry.type = first.type;
  retry.message = first.message;
}

bool has_rest(const Attempt& attempt) { return attempt.done < attempt.tests.size(); }
bool is_idle_taker(const Attempt& attempt) {
  return attempt.purpose == Purpose::steal && attempt.tests.empty();
}

}  // namespace

Ledger::Ledger(const RunRecord& run, Sink& sink, int repeat)
    : run_(run), sink_(sink), repeat_(repeat), accounts_(run.jobs.size()) {}

std::vector<Piece> Ledger::open_pieces(JobId job) {
  const JobRecord& record = run_.jobs[job];
  if (record.ended) return {};
  Account& account = accounts_[job];
  Piece rest{.job = job, .purpose = record.digest ? Purpose::rest : Purpose::first};
  std::vector<TestIndex> to_retry;
  for (TestIndex index = 0; index < record.cases.size(); ++index) {
    const CaseRecord& test = record.cases[index];
    const auto failures = static_cast<int>(
        std::ranges::count_if(test.tries, [](const Try& t) { return is_red(t.result.outcome); }));
    const Tally tally{.failures = failures, .passes = static_cast<int>(test.tries.size()) - failures};
    if (index < record.collected_from || index >= record.collected_from + record.collected_count) {
      if (!record.digest && gave_up_on(run_.plan.jobs[job], test)) return {};
      account.unlisted[test.test.id] = index;
      rest.rechecks_file = rest.rechecks_file || (!record.digest && !test.settled);
      if (!test.settled) account.file = tally;
    } else if (!test.settled) {
      if (!test.tries.empty()) account.tests[index] = tally;
      if (!last_failed(test)) {
        rest.tests.push_back(index);
      } else if (failures > run_.plan.jobs[job].retries && run_.plan.jobs[job].isolate == Isolate::file) {
        --account.tests[index].failures;
        account.doubted.insert(index);
      } else {
        to_retry.push_back(index);
      }
    }
  }
  if (record.digest && rest.tests.empty()) {
    std::vector<Piece> pieces = unseen_exits(job);
    add_retries(pieces, job, to_retry, {});
    return pieces;
  }
  std::vector<Piece> pieces;
  add_pieces(pieces, continued(std::move(rest)));
  add_retries(pieces, job, to_retry, {});
  return pieces;
}

std::vector<Piece> Ledger::unseen_exits(JobId job) const {
  std::set<TestIndex> tests;
  for (const AttemptId id : run_.jobs[job].attempts) {
    const AttemptRecord& attempt = run_.attempts.at(id);
    if (!attempt.ended || attempt.ended->interrupted)
      tests.insert(attempt.tests.begin(), attempt.tests.end());
  }
  const JobRecord& record = run_.jobs[job];
  std::erase_if(tests, [&](TestIndex test) {
    return test - record.collected_from >= record.collected_count ||
           ended_its_process(record.cases[test].result());
  });
  std::vector<Piece> pieces;
  if (!tests.empty()) add_pieces(pieces, exit_check(job, {tests.begin(), tests.end()}));
  return pieces;
}

Piece Ledger::continued(Piece rest) const {
  const JobRecord& record = run_.jobs[rest.job];
  if (rest.purpose != Purpose::rest || rest.tests.empty() ||
      run_.plan.jobs[rest.job].isolate == Isolate::test)
    return rest;
  add_tied_tests(rest, record);
  rest.detached = rest.tests.back() - record.collected_from >= rest.tests.size();
  return rest;
}

void Ledger::collect(Attempt& attempt, msg::Collected collected, Seconds now) {
  // An empty collection may come of an import error, and a retry may do better.
  if (collected.cases.empty() || run_.jobs[attempt.job].digest) return;
  // First, so that no journal holds a collection without its errors.
  record_collection_results(attempt, now);
  accounts_[attempt.job].at_start.clear();
  const auto first = static_cast<TestIndex>(run_.jobs[attempt.job].cases.size());
  attempt.tests.resize(collected.cases.size());
  std::iota(attempt.tests.begin(), attempt.tests.end(), first);
  std::vector<std::string_view> ids;
  ids.reserve(collected.cases.size());
  for (const TestCase& test : collected.cases) ids.emplace_back(test.id);
  auto ties = tied_tests(ids, first, collected.ties);
  sink_.emit(event::CasesAdded{attempt.job, std::move(collected.cases), std::move(collected.digest),
                               std::move(ties)});
}

void Ledger::test_ended(Attempt& attempt, msg::TestEnded ended, Liable liable, EarlierTests earlier,
                        Seconds now) {
  const TestIndex test = attempt.tests[attempt.done++];
  Result& result = ended.result;
  const bool red = is_red(result.outcome);
  if (attempt.shadow) {
    if (red) attempt.failed.push_back(test);
    if (attempt.rechecks_file) {
      // It never got to its exit, or did less on the way there.
      const CaseRecord& known = run_.jobs[attempt.job].cases[test];
      const bool did_less =
          !known.tries.empty() && is_pass(known.result().outcome) && !is_pass(result.outcome);
      attempt.rechecks_file = !ended_its_process(result) && !did_less;
    }
    return;
  }

  const CaseRecord& known = run_.jobs[attempt.job].cases[test];
  // Behind its earlier tests, a test does what it would in one process. That holds for the lead-in too.
  const bool in_order = attempt.purpose == Purpose::behind && result.type != error_type::not_run;
  if (attempt.lead_in.contains(test) && !(in_order && red && !ever_failed(known))) return;
  const bool is_dependant = attempt.purpose == Purpose::retry && known.settled && !known.red();
  bool replaces = in_order || is_dependant;
  if (in_order && red != last_failed(known)) {
    sink_.emit(event::Warning{
        attempt.job,
        fmt::format("it is no longer divided, since {} depends on the tests around it", known.test.id)});
  }

  auto& tallies = accounts_[attempt.job].tests;
  if (!replaces && !red && !is_pass(result.outcome) && last_failed(known) && tallies[test].failures > 0) {
    sink_.emit(
        event::Warning{attempt.job, fmt::format("{} was {} where it was retried, so its failure stands",
                                                known.test.id, name_of(result.outcome))});
    return;
  }
  bool again = false;
  if (red) {
    attempt.failed.push_back(test);
    again = judge_failure(attempt, test, result, liable, earlier);
  } else if (repeat_ > 1 && result.outcome != Outcome::skipped) {
    again = ++tallies[test].passes < repeat_;
    if (again) attempt.to_repeat.push_back(test);
  }
  if (const auto tally = tallies.find(test); tally != tallies.end()) tally->second.nodes_lost = 0;

  if (result.type == error_type::not_run && last_failed(known)) result = known.result();
  if (red && !replaces && attempt.purpose == Purpose::retry && last_failed(known))
    keep_first_cause(result, known.result());
  for (Result& rerun : ended.earlier)
    sink_.emit(event::TestEnded{attempt.job, test, attempt.id, now, std::move(rerun), true,
                                std::exchange(replaces, false)});
  sink_.emit(event::TestEnded{attempt.job, test, attempt.id, now, std::move(result), again, replaces});
}

bool Ledger::judge_failure(Attempt& attempt, TestIndex test, Result& result, Liable liable,
                           EarlierTests earlier) {
  // A test that a new process cannot find has not failed anew, and will not be found by a third.
  if (result.type == error_type::not_run) return false;
  Account& account = accounts_[attempt.job];
  if (liable == Liable::test) {
    const bool doubted = (attempt.detached || (attempt.gave_tail && result.rerun == Rerun::behind_earlier)) &&
                         run_.jobs[attempt.job].cases[test].tries.empty();
    if (doubted && earlier == EarlierTests::affordable) {
      account.doubted.insert(test);
      return true;
    }
    if (doubted)
      result.text +=
          "\n[coord] It ran without the earlier tests of its file. `split = false` keeps a file whole.";
    if (result.rerun == Rerun::never || ++account.tests[test].failures > run_.plan.jobs[attempt.job].retries)
      return false;
  }
  attempt.to_retry.push_back(test);
  return true;
}

Piece Ledger::retry_of(TestRef test, Spots avoid) const {
  Piece retry{test.job, Purpose::retry, {test.test}, std::move(avoid)};
  const JobRecord& record = run_.jobs[test.job];
  const auto in_shared_teardown = [](const Try& one) { return one.result.rerun == Rerun::behind_earlier; };
  if (run_.plan.jobs[test.job].isolate == Isolate::file &&
      std::ranges::any_of(record.cases[test.test].tries, in_shared_teardown)) {
    add_earlier_tests(retry, record, test.test);
  }
  return retry;
}

void Ledger::add_retries(std::vector<Piece>& pieces, JobId job, const std::vector<TestIndex>& tests,
                         const Spots& avoid) {
  for (const TestIndex test : tests) {
    if (run_.plan.jobs[job].isolate == Isolate::file && has_dependants(run_.jobs[job], test)) {
      accounts_[job].tied_retries.insert(test);
    } else {
      pieces.push_back(retry_of({job, test}, avoid));
    }
  }
}

std::vector<Piece> Ledger::last_pieces(JobId job) {
  Account& account = accounts_[job];
  const JobRecord& record = run_.jobs[job];
  if (!account.doubted.empty()) {
    Piece behind{job, Purpose::behind, {account.doubted.begin(), account.doubted.end()}};
    account.doubted.clear();
    // A fixture is torn down after the last test that is there, so only the whole file shows where it fails.
    const bool in_teardown = std::ranges::any_of(behind.tests, [&](TestIndex test) {
      return record.cases[test].result().rerun == Rerun::behind_earlier;
    });
    add_earlier_tests(behind, record,
                      in_teardown ? record.collected_from + record.collected_count : behind.tests.back());
    return {behind};
  }
  std::vector<Piece> pieces;
  Piece together{job, Purpose::retry};
  for (const TestIndex test : std::exchange(account.tied_retries, {})) {
    Piece alone{job, Purpose::retry, {test}};
    if (add_dependants(alone, record)) {
      together.tests.push_back(test);
    } else {
      pieces.push_back(retry_of({job, test}, {}));
    }
  }
  if (add_dependants(together, record)) {
    add_tied_tests(together, record);
    pieces.push_back(std::move(together));
  }
  return pieces;
}

void Ledger::report(Attempt& attempt, msg::Reported reported, Seconds now) {
  if (reported.result.outcome == Outcome::skipped && reported.test.id == run_.plan.jobs[attempt.job].file())
    attempt.file_skip = reported.result;
  attempt.reported.push_back(std::move(reported));
  if (!attempt.tests.empty()) record_collection_results(attempt, now);
}

/// Beside tests that do run, what collection found is final, and must not wait for an end that may never
/// come.
void Ledger::record_collection_results(Attempt& attempt, Seconds now) {
  const bool defines_collection = !run_.jobs[attempt.job].digest || attempt.purpose == Purpose::first;
  std::erase_if(attempt.reported, [&](msg::Reported& reported) {
    if (is_red_report(reported) && reported.result.type != error_type::collection) return false;
    const bool known = accounts_[attempt.job].unlisted.contains(reported.test.id);
    if (!defines_collection) return known || !is_red_report(reported);
    const TestIndex index = unlisted_case(attempt.job, std::move(reported.test));
    if (!run_.jobs[attempt.job].cases[index].red()) {
      sink_.emit(event::TestEnded{attempt.job, index, attempt.id, now, std::move(reported.result)});
    }
    attempt.rechecks_file = false;
    return true;
  });
}

TestIndex Ledger::unlisted_case(JobId job, TestCase test) {
  const auto [found, added] = accounts_[job].unlisted.emplace(test.id, run_.jobs[job].cases.size());
  if (added) sink_.emit(event::CasesAdded{.job = job, .cases = {std::move(test)}});
  return found->second;
}

std::vector<Piece> Ledger::close(Attempt& attempt, Closure closure, Liable liable, Seconds now) {
  std::vector<Piece> pieces;
  if (is_idle_taker(attempt) || attempt.witness) return pieces;
  if (closure == Closure::lost) blame_for_loss(attempt, now);
  for (Piece& next :
       closure == Closure::ran ? close_ran(attempt, liable, now) : close_unfinished(attempt, now))
    add_pieces(pieces, std::move(next));
  Spots avoid = attempt.place.spots();
  avoid.insert(attempt.avoid.begin(), attempt.avoid.end());
  add_retries(pieces, attempt.job, attempt.to_retry, avoid);
  if (!attempt.to_repeat.empty()) add_pieces(pieces, {attempt.job, Purpose::repeat, attempt.to_repeat});
  return pieces;
}

void Ledger::blame_for_loss(Attempt& attempt, Seconds now) {
  const bool starting = !attempt.has_begun();
  if (!attempt.started || (attempt.shadow && !is_exit_check(attempt))) return;
  // What has its outcome already, and a process on its way out, answer as the file.
  const bool as_file =
      !attempt.in_test || attempt.shadow || attempt.lead_in.contains(attempt.tests[attempt.done]);
  if (!starting && !attempt.in_test && has_rest(attempt)) return;
  Account& account = accounts_[attempt.job];
  Tally& tally = as_file ? account.file : account.tests[attempt.tests[attempt.done]];
  if (++tally.nodes_lost < most_nodes_lost) return;

  const Result blame = error_result(
      error_type::crash, "two agents in a row were lost while it ran, so it was not sent to a third");
  if (as_file) {
    const bool only_exit_is_left = !attempt.tests.empty() && !has_rest(attempt);
    abandon(only_exit_is_left ? exit_check(attempt.job, attempt.tests) : rest_of(attempt), blame, now);
    attempt.given_up = true;
  } else {
    sink_.emit(event::TestEnded{attempt.job, attempt.tests[attempt.done++], attempt.id, now, blame});
  }
}

std::vector<Piece> Ledger::close_unfinished(Attempt& attempt, Seconds now) {
  if (attempt.given_up || (attempt.shadow && !is_exit_check(attempt))) return {};
  if (attempt.shadow) return {exit_check(attempt.job, attempt.tests)};
  if (attempt.purpose == Purpose::behind || !attempt.lead_in.empty()) {
    // Its later tests still need the earlier ones.
    Piece again = static_cast<const Piece&>(attempt);
    again.lead_in.insert(attempt.tests.begin(),
                         attempt.tests.begin() + static_cast<std::ptrdiff_t>(attempt.done));
    if (has_rest(attempt)) return {again};
  }
  if (attempt.tests.empty() || has_rest(attempt)) return {continued(rest_of(attempt))};
  const bool red = std::ranges::any_of(attempt.reported, is_red_report);
  if (red) ++accounts_[attempt.job].uncleared_deaths;
  record_reported(attempt, false, false, now);
  const CaseRecord& last = run_.jobs[attempt.job].cases[attempt.tests.back()];
  if (red || (!last.tries.empty() && ended_its_process(last.result()))) return {};
  return {exit_check(attempt.job, attempt.tests)};
}

std::vector<Piece> Ledger::close_ran(Attempt& attempt, Liable liable, Seconds now) {
  Account& account = accounts_[attempt.job];
  if (attempt.file_skip && !account.at_start.empty()) {  // A skip clears no error.
    attempt.reported = std::exchange(account.at_start, {});
    record_reported(attempt, false, false, now);
    if (!attempt.tests.empty()) abandon(rest_of(attempt), *attempt.file_skip, now);
    return {};
  }
  // The rest of a file may land where a skip holds that did not where it began.
  if (attempt.file_skip && !attempt.collected &&
      (attempt.purpose != Purpose::first || attempt.rechecks_file)) {
    abandon(rest_of(attempt), *attempt.file_skip, now);
    return {};
  }
  const Job& job = run_.plan.jobs[attempt.job];
  const bool red = std::ranges::any_of(attempt.reported, is_red_report);
  const bool may_retry = red && (liable == Liable::device || ++account.file.failures <= job.retries);
  const bool stalled =
      attempt.done == 0 && (red || has_rest(attempt) || (!attempt.collected && attempt.reported.empty()));
  if (stalled && !attempt.shadow && (job.launch.collects() || attempt.reported.empty())) {
    return close_without_progress(attempt, may_retry, now);
  }

  account.at_start.clear();
  const bool may_repeat = !red && !job.launch.collects() && ++account.file.passes < repeat_;
  const bool again = record_reported(attempt, may_retry, may_repeat, now);
  if (red && job.launch.collects() && !attempt.shadow) ++account.uncleared_deaths;
  const bool complete = !has_rest(attempt) || (job.isolate == Isolate::test && attempt.done > 0);
  if (attempt.rechecks_file && !red && complete) clear_file_error(attempt, now);
  if (red || complete) attempt.rechecks_file = false;

  std::vector<Piece> pieces;
  if (has_rest(attempt) && !attempt.shadow) {
    pieces.push_back(rest_of(attempt));
    attempt.tests.resize(attempt.done);
  }
  if (again && !red) pieces.push_back({attempt.job, Purpose::repeat});
  if (again && red) {
    // Any test that it ran may have caused its death, so only all of them together can clear it.
    pieces.push_back({.job = attempt.job,
                      .purpose = Purpose::retry,
                      .tests = attempt.tests,
                      .avoid = attempt.place.spots(),
                      .rechecks_file = true,
                      .shadow = !attempt.tests.empty()});
  }
  return pieces;
}

void Ledger::clear_file_error(const Attempt& recheck, Seconds now) {
  Account& account = accounts_[recheck.job];
  if (recheck.shadow) --account.uncleared_deaths;
  const auto file = account.unlisted.find(run_.plan.jobs[recheck.job].file());
  if (account.uncleared_deaths > 0 || file == account.unlisted.end()) return;
  if (last_failed(run_.jobs[recheck.job].cases[file->second]))
    sink_.emit(event::TestEnded{recheck.job, file->second, recheck.id, now});
}

/// The process ended before its first test.
std::vector<Piece> Ledger::close_without_progress(Attempt& attempt, bool may_retry, Seconds now) {
  const auto cause = std::ranges::find_if(attempt.reported, is_red_report);
  const bool red = cause != attempt.reported.end();
  Piece rest = rest_of(attempt);
  if (red ? may_retry : ++accounts_[attempt.job].idle_attempts < most_idle_attempts) {
    if (!red) return {rest};
    sink_.emit(event::Warning{
        attempt.job, fmt::format("it was started again after this: {}", first_line(cause->result.message))});
    accounts_[attempt.job].at_start = {*cause};
    if (rest.purpose != Purpose::behind) rest.purpose = Purpose::retry;
    rest.avoid.merge(attempt.place.spots());
    return {rest};
  }
  record_reported(attempt, false, false, now);
  const char* type = attempt.tests.empty() ? error_type::exit : error_type::not_run;
  if (!red || !attempt.tests.empty())
    abandon(rest, error_result(type, "its process ended before it ran any test"), now);
  return {};
}

bool Ledger::record_reported(Attempt& attempt, bool may_retry, bool may_repeat, Seconds now) {
  const bool collects = run_.plan.jobs[attempt.job].launch.collects();
  bool any_again = false;
  for (msg::Reported& reported : std::exchange(attempt.reported, {})) {
    const bool red = is_red_report(reported);
    const TestIndex index = unlisted_case(attempt.job, std::move(reported.test));
    const CaseRecord& known = run_.jobs[attempt.job].cases[index];
    if (known.settled && !replaces_outcome(attempt, collects, known, red)) continue;
    const bool skipped = reported.result.outcome == Outcome::skipped;
    if (!red && !is_pass(reported.result.outcome) && last_failed(known)) continue;  // That failure stands.
    const bool again = red ? may_retry : may_repeat && !skipped;
    any_again = any_again || again;
    if (red && (!collects || attempt.tests.empty())) attempt.failed.push_back(index);
    sink_.emit(event::TestEnded{attempt.job, index, attempt.id, now, std::move(reported.result), again});
  }
  return any_again;
}

std::optional<Piece> Ledger::excuse(TestRef victim) {
  Piece piece = rerun(victim);
  Account& account = accounts_[victim.job];
  int& failures = (piece.tests.empty() ? account.file : account.tests[victim.test]).failures;
  failures = std::max(failures - 1, 0);
  if (!run_.jobs[victim.job].cases[victim.test].red()) return std::nullopt;
  return piece;
}

Piece Ledger::rerun(TestRef test) const {
  Piece piece{.job = test.job, .purpose = Purpose::retry, .rechecks_file = !run_.jobs[test.job].digest};
  if (!piece.rechecks_file) piece.tests = {test.test};
  return piece;
}

void Ledger::abandon(const Piece& piece, const Result& result, Seconds now) {
  const bool exit_unseen = is_exit_check(piece) && is_red(result.outcome);
  if ((piece.shadow && !exit_unseen) || piece.purpose == Purpose::steal) return;
  std::vector<TestIndex> tests = exit_unseen ? std::vector<TestIndex>{} : piece.tests;
  if (tests.empty() && (exit_unseen || std::ranges::none_of(run_.jobs[piece.job].cases, last_failed))) {
    tests.push_back(unlisted_case(piece.job, file_case(run_.plan.jobs[piece.job].file())));
  }
  for (const TestIndex test : tests) {
    const CaseRecord& known = run_.jobs[piece.job].cases[test];
    if (known.settled || last_failed(known) || piece.lead_in.contains(test)) continue;  // That result stands.
    sink_.emit(event::TestEnded{piece.job, test, std::nullopt, now, result});
  }
}

void Ledger::add_pieces(std::vector<Piece>& pieces, Piece piece) const {
  if (run_.plan.jobs[piece.job].isolate == Isolate::file || piece.tests.empty())
    return pieces.push_back(std::move(piece));
  for (const TestIndex test : std::exchange(piece.tests, {})) {
    pieces.push_back(piece);
    pieces.back().tests = {test};
    piece.rechecks_file = false;
  }
}

}  // namespace coord::schedule
