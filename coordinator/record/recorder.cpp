// How each event changes a `RunRecord`.
#include <algorithm>

#include "coordinator/record/run_record.hpp"

namespace coord {
namespace {

/// Each part or piece of a file may have a result for the file itself, and a report needs different names.
TestCase named_by_part(TestCase test, const Job& job) {
  if (job.launch.ctest) test.name = test.id;  // Even one that ends in ".py" is no module.
  if (job.part > 0) test.name += fmt::format("[part {}]", job.part);
  if (const auto& piece = job.launch.selection.piece; piece && piece->number > 1)
    test.name += fmt::format("[piece {}]", piece->number);
  return test;
}

/// Applies one event to a record.
class Recorder {
 public:
  explicit Recorder(RunRecord& run) : run_(run) {}

  void operator()(event::RunStarted& started) { run_.started = std::move(started); }

  void operator()(event::BaselineRead& read) { run_.baseline = std::move(read.baseline); }

  void operator()(const event::RunResumed& /*resumed*/) {
    end_attempts();
    for (auto& [id, node] : run_.nodes) node.left_at = node.left_at.value_or(run_.latest);
    for (JobRecord& record : run_.jobs) reopen_abandoned(record);
    run_.ended.reset();
  }

  void operator()(event::NodeJoined& joined) {
    const NodeId id = joined.node;
    run_.nodes[id] = {.joined = std::move(joined)};
  }

  void operator()(const event::NodeLeft& left) { known(run_.nodes, left.node, "node").left_at = left.at; }

  void operator()(event::Planned& planned) {
    if (run_.planned) throw Error("the run is planned twice");
    run_.planned = true;
    run_.planned_at = planned.at;
    run_.plan = std::move(planned.plan);
    run_.jobs.resize(run_.plan.jobs.size());
    planned.estimates.resize(run_.jobs.size());
    for (std::size_t id = 0; id < run_.jobs.size(); ++id) run_.jobs[id].estimate = planned.estimates[id];
  }

  void operator()(event::AttemptAssigned& assigned) {
    known(run_.nodes, assigned.node, "node");
    job(assigned.job);
    run_.next_attempt = std::max(run_.next_attempt, assigned.attempt + 1);
    OpenAttempt& open = run_.open_attempts[assigned.attempt];
    open.assigned = std::move(assigned);
  }

  void operator()(event::Reported& reported) {
    OpenAttempt& open = known(run_.open_attempts, reported.attempt, "attempt");
    ++open.reports_heard;
    open.reports.push_back(std::move(reported));
  }

  void operator()(const event::AttemptStarted& started) {
    known(run_.nodes, started.node, "node");
    for (const event::Peer& peer : started.peers) known(run_.nodes, peer.node, "node");
    JobRecord& record = job(started.job);
    const auto open = run_.open_attempts.find(started.attempt);
    if (open == run_.open_attempts.end() ||
        !std::holds_alternative<event::role::Discard>(open->second.assigned.role))
      record.attempts.push_back(started.attempt);
    run_.next_attempt = std::max(run_.next_attempt, started.attempt + 1);
    run_.attempts[started.attempt] = {.started = started};
    if (open != run_.open_attempts.end()) attempt(started.attempt).lead_in = open->second.assigned.lead_in;
  }

  void operator()(event::CasesAdded& added) {
    JobRecord& record = job(added.job);
    if (added.digest) {
      record.digest = added.digest;
      record.start_error.reset();
      record.ties = std::move(added.ties);
      record.collected_from = record.cases.size();
      record.collected_count = added.cases.size();
      record.cases.reserve(record.cases.size() + added.cases.size());
    }
    for (TestCase& test : added.cases)
      add_case(record,
               added.digest ? std::move(test) : named_by_part(std::move(test), run_.plan.jobs[added.job]));
  }

  void operator()(event::PieceSeen& seen) { job(seen.job).piece_view = std::move(seen.view); }

  void operator()(const event::TestBegan& began) { attempt(began.attempt).current = began; }

  void operator()(event::TestEnded& ended) {
    CaseRecord& test = test_of(ended.job, ended.test);
    if (ended.quarantine >= run_.plan.skips.size()) throw Error("an event names an unknown quarantine");
    if (test.settled) count(test, -1);
    if (ended.replaces && !test.tries.empty()) strike_last_try(ended);
    if (ended.attempt) {
      AttemptRecord& record = attempt(*ended.attempt);
      record.current.reset();
      if (record.tests.empty() || record.tests.back() != ended.test) record.tests.push_back(ended.test);
      job(ended.job).start_error.reset();
      if (job(ended.job).is_collected(ended.test)) {
        record.await_teardown = ended.await_teardown;
      } else {
        drop_report(*ended.attempt, test.test.id);
      }
    }
    test.tries.push_back({ended.attempt, ended.at, std::move(ended.result), ended.quarantine});
    test.settled = false;
    test.awaits_earlier_tests = ended.awaits_earlier_tests;
    if (ended.excused) ++test.excused;
    ended.will_rerun ? reopen(job(ended.job)) : settle(test);
  }

  void operator()(const event::TestReopened& reopened) {
    CaseRecord& test = test_of(reopened.job, reopened.test);
    if (test.settled) count(test, -1);
    test.settled = false;
    test.awaits_earlier_tests = test.awaits_earlier_tests || reopened.awaits_earlier_tests;
    if (reopened.excused) ++test.excused;
    reopen(job(reopened.job));
  }

  void operator()(event::ExitJudged& exit) {
    auto& exits = job(exit.job).open_exits;
    const AttemptId id = exit.attempt;
    if (exit.state == event::ExitState::clean) {
      exits.erase(id);
    } else {
      exits[id] = std::move(exit);
    }
  }

  void operator()(event::AttemptEnded& ended) {
    const auto open = run_.open_attempts.extract(ended.attempt);
    if (open && !std::holds_alternative<event::role::Discard>(open.mapped().assigned.role)) {
      const auto& reports = open.mapped().reports;
      if (const auto error = std::ranges::find_if(reports, is_error); error != reports.end())
        job(open.mapped().assigned.job).start_error = *error;
    }
    if (open && !run_.attempts.contains(ended.attempt)) return;
    AttemptRecord& record = attempt(ended.attempt);
    record.current.reset();
    record.ended = std::move(ended);
  }

  void operator()(const event::JobRestarted& restarted) {
    JobRecord& record = job(restarted.job);
    for (const CaseRecord& test : record.cases) {
      if (test.settled) count(test, -1);
    }
    run_.counts.cases -= record.cases.size();
    for (const AttemptId id : record.attempts) {
      attempt(id).tests.clear();
      attempt(id).current.reset();
    }
    reopen(record);
    record = {.estimate = record.estimate};
  }

  void operator()(const event::JobEnded& ended) { end_job(job(ended.job)); }

  void operator()(event::JobsJoined& joined) {
    JobRecord& record = job(joined.job);
    for (const JobId other : joined.merged.joined.value_or(std::vector<JobId>{})) {
      record.estimate += std::exchange(job(other).estimate, {});
      end_job(job(other));
    }
    run_.plan.jobs[joined.job] = std::move(joined.merged);
  }

  /// The first stands: after a resume, the history has this very run in it.
  void operator()(event::PastRecalled& recalled) { job(recalled.job).pasts.merge(recalled.tests); }

  void operator()(event::Warning& warning) {
    Strings& warnings = warning.job         ? job(*warning.job).warnings
                        : warning.is_caveat ? run_.caveats
                                            : run_.warnings;
    if (std::ranges::find(warnings, warning.text) == warnings.end())
      warnings.push_back(std::move(warning.text));
  }

  void operator()(event::Fault& fault) { run_.faults.push_back(std::move(fault)); }

  void operator()(event::RunEnded& ended) {
    end_attempts();
    const Result unreached = ended.stop == event::Stop::failure_limit
                                 ? skipped_result("not run: " + ended.reason)
                                 : error_result(error_type::not_run, "not run: " + ended.reason);
    for (std::size_t id = 0; id < run_.jobs.size(); ++id) {
      JobRecord& record = run_.jobs[id];
      if (!record.ended && ended.stop != event::Stop::failure_limit) add_unseen_exit(id, ended.at);
      if (!record.ended && !record.digest && record.cases.empty())
        add_case(record, named_by_part(file_case(run_.plan.jobs[id].file()), run_.plan.jobs[id]));
      for (CaseRecord& test : record.cases) {
        if (test.settled) continue;
        // A failure that was waiting for its retry stands. A pass that was waiting for its repetition does
        // not.
        if (test.tries.empty() || !is_red(test.result().outcome))
          test.tries.push_back({std::nullopt, ended.at, unreached});
        settle(test);
      }
      end_job(record);
    }
    run_.ended = std::move(ended);
  }

 private:
  template <class Map>
  static typename Map::mapped_type& known(Map& map, std::uint32_t id, std::string_view what) {
    const auto found = map.find(id);
    if (found == map.end()) throw Error("an event names the unknown {} {}", what, id);
    return found->second;
  }

  AttemptRecord& attempt(AttemptId id) { return known(run_.attempts, id, "attempt"); }

  JobRecord& job(JobId id) {
    if (id >= run_.jobs.size()) throw Error("an event names the unknown job {}", id);
    return run_.jobs[id];
  }

  CaseRecord& test_of(JobId id, TestIndex test) {
    if (test >= job(id).cases.size()) throw Error("an event names the unknown test {}", test);
    return job(id).cases[test];
  }

  static bool is_error(const event::Reported& report) { return is_red(report.result.outcome); }

  void drop_report(AttemptId id, const std::string& test) {
    const auto open = run_.open_attempts.find(id);
    if (open == run_.open_attempts.end()) return;
    auto& reports = open->second.reports;
    const auto judged =
        std::ranges::find_if(reports, [&](const event::Reported& report) { return report.test.id == test; });
    if (judged != reports.end()) reports.erase(judged);
  }

  /// A file whose tests are all green is not, while a process of it may yet die at exit.
  void add_unseen_exit(JobId id, Seconds at) {
    JobRecord& record = run_.jobs[id];
    const auto is_green = [](const CaseRecord& test) {
      return test.quarantined() || (test.settled && !test.red());
    };
    if (record.cases.empty() || !std::ranges::all_of(record.cases, is_green)) return;
    Result result =
        error_result(error_type::not_run, "not run: the run ended before this file's process did");
    bool unseen = !record.open_exits.empty();
    for (const AttemptId attempt : record.attempts) {
      const auto open = run_.open_attempts.find(attempt);
      if (open == run_.open_attempts.end()) continue;
      unseen = true;
      const auto& reports = open->second.reports;
      if (const auto error = std::ranges::find_if(reports, is_error); error != reports.end())
        result = error->result;
    }
    if (!unseen) return;
    const Job& planned = run_.plan.jobs[id];
    auto file = std::ranges::find_if(record.cases,
                                     [&](const CaseRecord& test) { return test.test.id == planned.file(); });
    if (file == record.cases.end()) {
      add_case(record, named_by_part(file_case(planned.file()), planned));
      file = record.cases.end() - 1;
    } else {
      count(*file, -1);
    }
    file->tries.push_back({std::nullopt, at, std::move(result)});
    settle(*file);
  }

  /// The victim of a sick GPU may run again after its job's end, and a resumed run has to see that.
  void reopen(JobRecord& record) {
    if (std::exchange(record.ended, false)) --run_.counts.jobs_ended;
  }

  void add_case(JobRecord& record, TestCase test) {
    record.cases.push_back({.test = std::move(test)});
    ++run_.counts.cases;
  }

  /// What was given up for want of a machine may fit the machines of a resumed run.
  void reopen_abandoned(JobRecord& record) {
    const bool exit_unseen = std::ranges::any_of(
        record.open_exits, [](const auto& exit) { return exit.second.state == event::ExitState::unseen; });
    for (TestIndex index = 0; index < record.cases.size(); ++index) {
      CaseRecord& test = record.cases[index];
      if (record.digest && !record.is_collected(index) && !exit_unseen) continue;
      if (!test.settled || test.tries.back().attempt || test.result().type != error_type::not_run) continue;
      count(test, -1);
      test.settled = false;
      test.tries.pop_back();
      reopen(record);
    }
    // The case of a file stood only for that.
    for (; !record.cases.empty() && !record.is_collected(record.cases.size() - 1) &&
           record.cases.back().tries.empty();
         --run_.counts.cases) {
      record.cases.pop_back();
    }
  }

  void strike_last_try(const event::TestEnded& successor) {
    JobRecord& record = job(successor.job);
    std::vector<Try>& tries = record.cases[successor.test].tries;
    if (is_red(tries.back().result.outcome) != is_red(successor.result.outcome) && successor.attempt &&
        attempt(*successor.attempt).started.purpose == event::Purpose::behind) {
      record.order_matters = true;
    }
    if (tries.back().attempt) std::erase(attempt(*tries.back().attempt).tests, successor.test);
    tries.pop_back();
  }

  void settle(CaseRecord& test) {
    test.settled = true;
    count(test, 1);
  }

  void count(const CaseRecord& test, int change) {
    Counts& counts = run_.counts;
    counts.settled += change;
    if (test.quarantined()) {
      counts.quarantined += change;
      return;
    }
    counts.by_outcome.at(static_cast<std::size_t>(test.result().outcome)) += change;
    if (test.flaky()) counts.flaky += change;
    if (test.red() && test.result().type == error_type::not_run) counts.not_run += change;
  }

  void end_job(JobRecord& record) {
    // A rerun that was announced and never came leaves the last try standing.
    for (CaseRecord& test : record.cases) {
      if (!test.settled && !test.tries.empty()) settle(test);
    }
    if (!std::exchange(record.ended, true)) ++run_.counts.jobs_ended;
  }

  void end_attempts() {
    for (auto& [id, record] : run_.attempts) {
      record.current.reset();
      if (!record.ended) record.ended = {.attempt = id, .at = run_.latest, .interrupted = true};
    }
  }

  RunRecord& run_;
};

}  // namespace

void RunRecord::apply(Event event) {
  std::visit(
      [this](auto& fact) {
        Seconds at = latest;
        if constexpr (requires { fact.at; }) at = std::max(latest, fact.at);
        if (std::is_same_v<decltype(fact), event::RunEnded&>) latest = at;
        Recorder (*this)(fact);
        latest = at;
      },
      event);
}

}  // namespace coord
