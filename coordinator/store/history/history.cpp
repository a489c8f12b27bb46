#include "coordinator/store/history/history.hpp"

#include <algorithm>
#include <unordered_map>

#include "coordinator/store/history/database.hpp"
#include "coordinator/store/history/estimator.hpp"
#include "coordinator/store/history/learner.hpp"
#include "coordinator/store/history/recall.hpp"

namespace coord::store {
namespace {

JobKey key_of(const Job& job, const std::string& arch = "") {
  return {.file = job.file(), .variant = job.variant, .part = job.part, .arch = arch};
}

/// A job that is new on an architecture starts from its estimate so far, which a partial run must not
/// undercut.
JobHistory history_to_update(Database& database, const KeyIndex& keys, const Job& job,
                             const std::string& arch) {
  if (auto own = database.load_job(key_of(job, arch))) return std::move(*own);
  const auto place = keys.find(job, arch);
  if (!place || !same_job(keys.at(*place), job)) return {};
  const JobHistory other = database.load_job(keys.at(*place)).value_or(JobHistory{});
  return {.work = other.work,
          .measured = other.measured,
          .selection = other.selection,
          .whole_at = other.whole_at,
          .order_matters = other.order_matters};
}

void keep_outcomes(JobHistory& imported, JobHistory old) {
  imported.file_outcomes = std::move(old.file_outcomes);
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t place = 0; place < imported.tests.size(); ++place)
    places.emplace(imported.tests[place].id, place);
  for (TestHistory& known : old.tests) {
    if (known.outcomes.empty()) continue;
    const auto place = places.find(known.id);
    TestHistory& test = place != places.end()
                            ? imported.tests[place->second]
                            : imported.tests.emplace_back(TestHistory{.id = known.id, .absences = 1});
    test.runs = known.runs;
    test.red_runs = known.red_runs;
    test.mixed_runs = known.mixed_runs;
    test.outcomes = std::move(known.outcomes);
    test.quarantine = std::move(known.quarantine);
  }
}

}  // namespace

std::vector<Estimate> estimates(const Plan& plan, const std::string& arch, const Timings* timings) {
  Estimator estimator(plan, arch);
  if (timings != nullptr) estimator.consult(*timings);
  return std::move(estimator).finish();
}

History::History(const fs::path& state) : database_(std::make_unique<Database>(state)) {
  database_->read([this] { node_speeds_ = database_->node_speeds(); });
}

History::~History() = default;

std::vector<Estimate> History::estimates(const Plan& plan, const std::string& arch,
                                         const Timings* preferred) const {
  Estimator estimator(plan, arch);
  if (preferred != nullptr) estimator.consult(*preferred);
  database_->read([&] {
    const KeyIndex keys(database_->job_keys(), plan);
    estimator.consult(
        keys, [&](std::size_t place) { return database_->load_job(keys.at(place)).value_or(JobHistory{}); });
  });
  return std::move(estimator).finish();
}

double History::node_speed(const std::string& name) const {
  const auto found = node_speeds_.find(name);
  return found == node_speeds_.end() ? 1 : found->second;
}

std::vector<FailedTest> History::last_failures() const {
  std::set<FailedTest> failed;
  database_->read([&] {
    for (const auto& [key, ids] : database_->failures()) {
      for (const std::string& id : ids) {
        // A job also has the tests of the files that shared its session.
        const std::string file = id.starts_with(key.file) ? key.file : id.substr(0, id.find("::"));
        failed.insert({.file = file, .variant = key.variant, .id = id});
      }
    }
  });
  return {failed.begin(), failed.end()};
}

std::vector<event::PastRecalled> History::recall(const RunRecord& run) const {
  std::vector<event::PastRecalled> recalled;
  database_->read([&] { recalled = recall_pasts(*database_, run); });
  return recalled;
}

TestPast History::past_of(const std::map<std::string, Streaks>& by_architecture) const {
  return store::past_of(by_architecture, {}, [this](RunTime time) { return find_run(time); });
}

PastRun History::find_run(RunTime time) const {
  PastRun run;
  database_->read([&] { run = database_->find_run(time); });
  return run;
}

void History::record(const RunRecord& run) {
  if (run.attempts.empty()) return;
  database_->write([&] {
    Learner learner(run, database_->node_speeds(), database_->learned_until(run.started));
    database_->save_run(run.started, run.latest);
    const KeyIndex keys(database_->job_keys(), run.plan);
    Database::Failures failures = database_->failures();

    for (JobId id = 0; id < run.jobs.size(); ++id) {
      const Job& job = run.plan.jobs[id];
      std::string selection;
      for (const std::string& arch : learner.architectures_of(id)) {
        JobHistory history = history_to_update(*database_, keys, job, arch);
        learner.update(history, id, arch);
        database_->save_job(key_of(job, arch), history);
        selection = history.selection;
      }
      std::set<std::string>& failed = failures[key_of(job)];
      const bool had_failures = !failed.empty();
      learner.update_failures(failed, id, selection);
      if (had_failures || !failed.empty()) database_->save_failures(key_of(job), failed);
    }

    for (const auto& [name, speed] : learner.node_speeds()) database_->save_node_speed(name, speed);
    node_speeds_ = database_->node_speeds();
  });
}

void History::import_timings(const Timings& timings) {
  database_->write([&] {
    for (const FileTiming& file : timings.files) {
      JobHistory history = history_of(file);
      history.whole_at = unix_now();
      if (auto old = database_->load_job(file.key)) keep_outcomes(history, std::move(*old));
      database_->save_job(file.key, history);
    }
    for (const auto& [name, speed] : timings.node_speeds) database_->save_node_speed(name, speed);
    node_speeds_ = database_->node_speeds();
  });
}

Timings History::timings() const {
  Timings timings{.node_speeds = node_speeds_};
  for_each_job([&](const JobKey& key, const JobHistory& history) {
    if (!history.measured) return;
    FileTiming file{.key = key,
                    .seconds = history.work,
                    .startup = history.startup,
                    .peak_device_bytes = history.peak_device_bytes,
                    .gpu_use = history.gpu_use,
                    .order_matters = history.order_matters};
    for (const TestHistory& test : history.tests) {
      if (test.present() && test.expected) file.tests.push_back({test.id, *test.expected});
    }
    timings.files.push_back(std::move(file));
  });
  return timings;
}

void History::for_each_job(const std::function<void(const JobKey&, const JobHistory&)>& visit) const {
  database_->read([&] {
    std::vector<JobKey> keys = database_->job_keys();
    std::ranges::sort(keys);
    for (const JobKey& key : keys) visit(key, database_->load_job(key).value_or(JobHistory{}));
  });
}

}  // namespace coord::store
