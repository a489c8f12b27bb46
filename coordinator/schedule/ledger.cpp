#include "coordinator/schedule/ledger.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace coord::schedule {
namespace {

constexpr int most_nodes_lost = 2;
constexpr int most_idle_attempts = 3;

bool is_red_report(const msg::Reported& reported) { return is_red(reported.result.outcome); }
bool last_failed(const CaseRecord& test) { return !test.tries.empty() && is_red(test.result().outcome); }

bool ended_its_process(const Result& result) {
  return result.type == error_type::crash || result.type == error_type::timeout;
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
      rest.tests.push_back(index);
    }
  }
  std::vector<Piece> pieces;
  if (!record.digest || !rest.tests.empty()) add_pieces(pieces, std::move(rest));
  return pieces;
}

void Ledger::collect(Attempt& attempt, std::vector<TestCase> cases, std::string digest, Seconds now) {
  // An empty collection may come of an import error, and a retry may do better.
  if (cases.empty() || run_.jobs[attempt.job].digest) return;
  record_collection_results(attempt,
                            now);  // First, so that no journal holds a collection without its errors.
  attempt.tests.resize(cases.size());
  std::iota(attempt.tests.begin(), attempt.tests.end(), run_.jobs[attempt.job].cases.size());
  sink_.emit(event::CasesAdded{attempt.job, std::move(cases), std::move(digest)});
}

void Ledger::test_ended(Attempt& attempt, msg::TestEnded ended, Liable liable, Seconds now) {
  const TestIndex test = attempt.tests[attempt.done++];
  const bool red = is_red(ended.result.outcome);
  if (red) attempt.failed.push_back(test);
  if (attempt.shadow) {
    if (ended_its_process(ended.result)) attempt.rechecks_file = false;  // It never got to its exit.
    return;
  }

  const CaseRecord& known = run_.jobs[attempt.job].cases[test];
  auto& tallies = accounts_[attempt.job].tests;
  if (ended.result.outcome == Outcome::skipped && last_failed(known) && tallies[test].failures > 0) {
    sink_.emit(event::Warning{attempt.job,
                              known.test.id + " was skipped where it was retried, so its failure stands"});
    return;
  }
  bool again = false;
  if (red) {
    again = liable == Liable::device || ++tallies[test].failures <= run_.plan.jobs[attempt.job].retries;
    // A test that a new process cannot find has not failed anew, and will not be found by a third.
    again = again && ended.result.type != error_type::not_run;
    if (again) attempt.to_retry.push_back(test);
  } else if (repeat_ > 1 && ended.result.outcome != Outcome::skipped) {
    again = ++tallies[test].passes < repeat_;
    if (again) attempt.to_repeat.push_back(test);
  }
  if (const auto tally = tallies.find(test); tally != tallies.end()) tally->second.nodes_lost = 0;

  if (ended.result.type == error_type::not_run && last_failed(known)) ended.result = known.result();
  for (Result& earlier : ended.earlier)
    sink_.emit(event::TestEnded{attempt.job, test, attempt.id, now, std::move(earlier), true});
  sink_.emit(event::TestEnded{attempt.job, test, attempt.id, now, std::move(ended.result), again});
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
  if (!attempt.to_retry.empty()) {
    Piece retry{attempt.job, Purpose::retry, attempt.to_retry, attempt.place.spots()};
    retry.avoid.insert(attempt.avoid.begin(), attempt.avoid.end());
    add_pieces(pieces, std::move(retry));
  }
  if (!attempt.to_repeat.empty()) add_pieces(pieces, {attempt.job, Purpose::repeat, attempt.to_repeat});
  return pieces;
}

void Ledger::blame_for_loss(Attempt& attempt, Seconds now) {
  const bool starting = !attempt.has_begun();
  if (!attempt.started || attempt.shadow || (!starting && !attempt.in_test)) return;
  Account& account = accounts_[attempt.job];
  Tally& tally = starting ? account.file : account.tests[attempt.tests[attempt.done]];
  if (++tally.nodes_lost < most_nodes_lost) return;

  const Result blame = error_result(
      error_type::crash, "two agents in a row were lost while it ran, so it was not sent to a third");
  if (starting) {
    abandon(rest_of(attempt), blame, now);
    attempt.done = attempt.tests.size();
    attempt.shadow = true;
  } else {
    sink_.emit(event::TestEnded{attempt.job, attempt.tests[attempt.done++], attempt.id, now, blame});
  }
}

std::vector<Piece> Ledger::close_unfinished(Attempt& attempt, Seconds now) {
  if (attempt.shadow) return {};
  if (attempt.tests.empty() || has_rest(attempt)) return {rest_of(attempt)};
  if (std::ranges::any_of(attempt.reported, is_red_report)) ++accounts_[attempt.job].uncleared_deaths;
  record_reported(attempt, false, false, now);
  if (!attempt.withdrawn) {
    sink_.emit(event::Warning{
        attempt.job, "its agent went away after the last test, so nobody saw how the process ended"});
  }
  return {};
}

std::vector<Piece> Ledger::close_ran(Attempt& attempt, Liable liable, Seconds now) {
  // The rest of a file may land where a skip holds that did not where it began.
  if (attempt.file_skip && !attempt.collected &&
      (attempt.purpose != Purpose::first || attempt.rechecks_file)) {
    abandon(rest_of(attempt), *attempt.file_skip, now);
    return {};
  }
  const Job& job = run_.plan.jobs[attempt.job];
  Account& account = accounts_[attempt.job];
  const bool red = std::ranges::any_of(attempt.reported, is_red_report);
  const bool may_retry = red && (liable == Liable::device || ++account.file.failures <= job.retries);
  const bool stalled =
      attempt.done == 0 && (red || has_rest(attempt) || (!attempt.collected && attempt.reported.empty()));
  if (stalled && !attempt.shadow && (job.launch.collects() || attempt.reported.empty())) {
    return close_without_progress(attempt, may_retry, now);
  }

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
    rest.purpose = Purpose::retry;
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
    if (skipped && !known.settled && last_failed(known)) continue;  // That failure stands.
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
  if (piece.shadow || piece.purpose == Purpose::steal) return;
  std::vector<TestIndex> tests = piece.tests;
  if (tests.empty() && std::ranges::none_of(run_.jobs[piece.job].cases, last_failed)) {
    tests.push_back(unlisted_case(piece.job, file_case(run_.plan.jobs[piece.job].file())));
  }
  for (const TestIndex test : tests) {
    const CaseRecord& known = run_.jobs[piece.job].cases[test];
    if (known.settled || last_failed(known)) continue;  // That result stands.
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
