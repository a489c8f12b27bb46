#include "coordinator/store/history/recall.hpp"

#include <unordered_map>

namespace coord::store {
namespace {

/// A test that has failed in the run, and what is found of it.
struct Sought {
  TestIndex index = 0;
  std::set<std::string> failing_on;
  std::map<std::string, Streaks> by_architecture;
};

std::unordered_map<std::string_view, Sought> failures_of(const RunRecord& run, const JobRecord& record) {
  std::unordered_map<std::string_view, Sought> failures;
  for (TestIndex index = 0; index < record.cases.size(); ++index) {
    for (const Try& one : record.cases[index].tries) {
      if (!is_red(one.result.outcome) || one.result.type == error_type::not_run) continue;
      Sought& sought = failures[record.cases[index].test.id];
      sought.index = index;
      if (one.attempt) sought.failing_on.insert(architecture_of(run, *one.attempt));
    }
  }
  return failures;
}

}  // namespace

std::vector<event::PastRecalled> recall_pasts(Database& database, const RunRecord& run) {
  std::multimap<std::string, JobKey> keys;
  for (const JobKey& key : database.job_keys()) keys.emplace(key.file, key);
  const Database::Failures last_failures = database.failures();
  std::map<RunTime, PastRun> runs;
  const auto find_run = [&](RunTime time) {
    return runs.contains(time) ? runs.at(time) : runs[time] = database.find_run(time);
  };

  std::vector<event::PastRecalled> recalled;
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const Job& job = run.plan.jobs[id];
    auto failures = failures_of(run, run.jobs[id]);
    if (failures.empty()) continue;
    for (auto [entry, end] = keys.equal_range(job.file()); entry != end; ++entry) {
      const JobKey& key = entry->second;
      if (key.variant != job.variant) continue;
      const JobHistory history = database.load_job(key).value_or(JobHistory{});
      for (const TestHistory& test : history.tests) {
        if (failures.contains(test.id))
          test.outcomes.merge_into(failures.at(test.id).by_architecture[key.arch]);
      }
      if (key.part == job.part && failures.contains(job.file()))
        history.file_outcomes.merge_into(failures.at(job.file()).by_architecture[key.arch]);
    }
    const auto failed_last = last_failures.find({job.file(), job.variant, job.part});
    auto& pasts = recalled.emplace_back(event::PastRecalled{.job = id}).tests;
    for (auto& [name, sought] : failures) {
      TestPast& past = pasts[sought.index] = past_of(sought.by_architecture, sought.failing_on, find_run);
      // Of an error that is neither a test's nor its file's, such as a class's, only the last run is known.
      if (past.tally.runs == 0 && failed_last != last_failures.end() &&
          failed_last->second.contains(std::string(name))) {
        past = {.tally = {.runs = 1, .failed = 1}, .failing_since = PastRun{}, .failing_runs = 1};
      }
    }
  }
  return recalled;
}

}  // namespace coord::store
