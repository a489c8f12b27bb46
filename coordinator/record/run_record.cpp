#include "coordinator/record/run_record.hpp"

#include <algorithm>
#include <cctype>

namespace coord {
namespace {

/// Each part of a file may have a result for the file itself, and a report needs different names.
TestCase named_by_part(TestCase test, const Job& job) {
  if (job.part > 0) test.name += fmt::format("[part {}]", job.part);
  return test;
}

/// Applies one event to a record.
class Recorder {
 public:
  explicit Recorder(RunRecord& run) : run_(run) {}

  void operator()(event::RunStarted& started) { run_.started = std::move(started); }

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

  void operator()(const event::AttemptStarted& started) {
    known(run_.nodes, started.node, "node");
    job(started.job).attempts.push_back(started.attempt);
    run_.attempts[started.attempt] = {.started = started};
  }

  void operator()(event::CasesAdded& added) {
    JobRecord& record = job(added.job);
    if (added.digest) {
      record.digest = added.digest;
      record.ties = std::move(added.ties);
      record.collected_from = record.cases.size();
      record.collected_count = added.cases.size();
      record.cases.reserve(record.cases.size() + added.cases.size());
    }
    for (TestCase& test : added.cases)
      add_case(record,
               added.digest ? std::move(test) : named_by_part(std::move(test), run_.plan.jobs[added.job]));
  }

  void operator()(const event::TestBegan& began) { attempt(began.attempt).current = began; }

  void operator()(event::TestEnded& ended) {
    auto& cases = job(ended.job).cases;
    if (ended.test >= cases.size()) throw Error("an event names the unknown test {}", ended.test);
    CaseRecord& test = cases[ended.test];
    if (test.settled) count(test, -1);
    if (ended.replaces && !test.tries.empty()) strike_last_try(ended);
    if (ended.attempt) {
      AttemptRecord& record = attempt(*ended.attempt);
      record.current.reset();
      if (record.tests.empty() || record.tests.back() != ended.test) record.tests.push_back(ended.test);
    }
    test.tries.push_back({ended.attempt, ended.at, std::move(ended.result)});
    test.settled = false;
    if (!ended.will_rerun) return settle(test);
    // The victim of a sick GPU may run again after its job's end, and a resumed run has to see that.
    if (std::exchange(job(ended.job).ended, false)) --run_.counts.jobs_ended;
  }

  void operator()(event::AttemptEnded& ended) {
    AttemptRecord& record = attempt(ended.attempt);
    record.current.reset();
    record.ended = std::move(ended);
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

  void operator()(event::Warning& warning) {
    Strings& warnings = warning.job ? job(*warning.job).warnings : run_.warnings;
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

  void add_case(JobRecord& record, TestCase test) {
    record.cases.push_back({.test = std::move(test)});
    ++run_.counts.cases;
  }

  /// What was given up for want of a machine may fit the machines of a resumed run.
  void reopen_abandoned(JobRecord& record) {
    const std::size_t end =
        record.digest ? record.collected_from + record.collected_count : record.cases.size();
    for (std::size_t index = record.collected_from; index < end; ++index) {
      CaseRecord& test = record.cases[index];
      if (!test.settled || test.tries.back().attempt || test.result().type != error_type::not_run) continue;
      count(test, -1);
      test.settled = false;
      test.tries.pop_back();
      if (std::exchange(record.ended, false)) --run_.counts.jobs_ended;
    }
    // The case of a file that was never collected stood only for that.
    for (; !record.digest && !record.cases.empty() && record.cases.back().tries.empty(); --run_.counts.cases)
      record.cases.pop_back();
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

std::string_view name_of(event::Purpose purpose) {
  constexpr std::array<std::string_view, 6> names{"first", "rest", "steal", "retry", "repeat", "behind"};
  return names.at(static_cast<std::size_t>(purpose));
}

bool CaseRecord::flaky() const {
  if (!settled || !is_pass(result().outcome)) return false;
  return std::ranges::any_of(tries, [](const Try& earlier) { return is_red(earlier.result.outcome); });
}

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

ExitCode RunRecord::exit_code() const {
  const event::Stop stop = ended ? ended->stop : event::Stop::incomplete;
  if (stop == event::Stop::interrupted) return ExitCode::interrupted;
  if (stop == event::Stop::terminated) return ExitCode::terminated;
  if (stop == event::Stop::misconfigured) return ExitCode::bad_usage;
  if (counts.red() > counts.not_run) return ExitCode::tests_failed;
  if (stop == event::Stop::incomplete || counts.not_run > 0) return ExitCode::incomplete;
  return counts.cases == 0 && !plan.shard ? ExitCode::nothing_selected : ExitCode::success;
}

std::string RunRecord::place_of(AttemptId attempt) const {
  return node_of(attempt).name() + ", " + describe_lease(attempts.at(attempt).started.lease);
}

std::string RunRecord::log_of(AttemptId attempt) const {
  constexpr std::size_t longest = 200;
  std::string name = plan.jobs.at(attempts.at(attempt).started.job).label();
  if (name.size() > longest) name.erase(0, name.size() - longest);
  for (char& c : name) {
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '@';
    if (!plain) c = c == '/' ? '.' : '_';
  }
  return fmt::format("logs/{}.{}.log", name, attempt);
}

}  // namespace coord
