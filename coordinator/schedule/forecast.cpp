#include "coordinator/schedule/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "coordinator/record/sharing_gain.hpp"
#include "coordinator/schedule/model_agent.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::schedule {
namespace {

constexpr double most_modelled_tests = 100'000;

/// Plays the agents of a scenario, and the network between them and the scheduler.
class Rehearsal : public Sink, public Workload {
 public:
  Rehearsal(RunRecord& run, const std::vector<Estimate>& truth) : run_(run), truth_(truth) {}

  void emit(Event event) override { run_.apply(std::move(event)); }
  void assign(NodeId node, JobId job, msg::Assign assignment) override {
    jobs_[assignment.attempt] = job;
    send(node, std::move(assignment));
  }
  void send(NodeId node, msg::ToAgent message) override {
    agents_.at(node).receive(message, now_);
    alarms_.emplace(agents_.at(node).wake_at(), node);
  }

  Seconds startup(const msg::Assign& attempt) override { return truth_of(attempt).startup; }

  std::vector<TestCase> collect(const msg::Assign& attempt) override {
    const Estimate& truth = truth_of(attempt);
    std::vector<TestCase> cases;
    cases.reserve(truth.tests.size());
    for (const auto& [id, time] : truth.tests)
      cases.push_back({.id = id, .classname = id.substr(0, id.rfind("::"))});
    std::ranges::sort(cases, {}, &TestCase::id);
    for (int i = 0; i < unlisted_of(attempt).first; ++i) cases.push_back({.id = std::to_string(i)});
    return cases;
  }

  Result run(const msg::Assign& attempt, const std::string& id) override {
    const Estimate& truth = truth_of(attempt);
    if (!attempt.launch.collects()) return {.duration = truth.work};
    const auto listed = truth.tests.find(id);
    return {.duration = listed != truth.tests.end() ? listed->second : unlisted_of(attempt).second};
  }

  Seconds play(Scheduler& scheduler) {
    for (const auto& [id, node] : run_.nodes) {
      agents_.try_emplace(id, *this, [this, id = id](msg::ToCoordinator message) {
        inbox_.emplace_back(id, std::move(message));
      });
      scheduler.add_node(id);
    }
    while (true) {
      do {
        for (; !inbox_.empty(); inbox_.pop_front())
          scheduler.on_message(inbox_.front().first, std::move(inbox_.front().second), now_);
        scheduler.advance(now_);
      } while (!inbox_.empty());
      if (scheduler.stranded()) {
        scheduler.give_up(now_);
        continue;
      }
      if (scheduler.done()) return now_;
      wake_agents();
    }
  }

 private:
  /// Moves the clock on to the next moment at which an agent has something to do.
  void wake_agents() {
    while (!alarms_.empty() && agents_.at(alarms_.begin()->second).wake_at() != alarms_.begin()->first)
      alarms_.erase(alarms_.begin());
    now_ = alarms_.empty() ? never : alarms_.begin()->first;
    ensure(now_ < never, "a modelled run goes on");
    std::vector<NodeId> due;
    for (; !alarms_.empty() && alarms_.begin()->first == now_; alarms_.erase(alarms_.begin()))
      due.push_back(alarms_.begin()->second);
    for (const NodeId node : due) {
      agents_.at(node).advance(now_);
      alarms_.emplace(agents_.at(node).wake_at(), node);
    }
  }

  const Estimate& truth_of(const msg::Assign& attempt) const { return truth_[jobs_.at(attempt.attempt)]; }

  /// The count and length of the tests that stand for the time which no listed test accounts for.
  std::pair<int, Seconds> unlisted_of(const msg::Assign& attempt) {
    const auto [known, added] = unlisted_.try_emplace(jobs_.at(attempt.attempt));
    if (!added) return known->second;
    const Estimate& truth = truth_of(attempt);
    Seconds left = truth.work;
    for (const auto& [id, time] : truth.tests) left -= time;
    if (!truth.tests.empty() && left < Seconds(0.001)) return known->second;
    const int count =
        static_cast<int>(std::clamp(std::ceil(left / modelled_test_time), 1.0, most_modelled_tests));
    return known->second = {count, left / count};
  }

  RunRecord& run_;
  const std::vector<Estimate>& truth_;
  Seconds now_{};
  std::map<NodeId, ModelAgent> agents_;
  std::set<std::pair<Seconds, NodeId>> alarms_;  ///< With some that are out of date.
  std::deque<std::pair<NodeId, msg::ToCoordinator>> inbox_;
  std::map<AttemptId, JobId> jobs_;
  std::map<JobId, std::pair<int, Seconds>> unlisted_;
};

Seconds even_spread(const RunRecord& run, const std::vector<Estimate>& truth) {
  Seconds on_gpus{};
  Seconds on_cpus{};
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (run.jobs[job].attempts.empty()) continue;
    const Lease& lease = run.attempts.at(run.jobs[job].attempts.front()).started.lease;
    const Seconds work = (truth[job].work + truth[job].startup) * run.plan.jobs[job].needs.nodes;
    if (lease.devices.empty()) on_cpus += work;
    on_gpus += work * static_cast<double>(lease.devices.size()) / lease.gpu_workers;
  }
  double gpus = 0;
  double cpu_slots = 0;
  for (const auto& [id, node] : run.nodes) {
    gpus += static_cast<double>(node.joined.offer.devices.size());
    cpu_slots += node.joined.offer.cpu_slots;
  }
  return std::max(on_gpus / std::max(gpus, 1.0), on_cpus / std::max(cpu_slots, 1.0));
}

}  // namespace

Forecast forecast(Scenario scenario) {
  Forecast result;
  for (event::NodeJoined& node : scenario.nodes) {
    node.at = {};
    result.run.apply(std::move(node));
  }
  // Only a worker can tell which tests of a cut file are this shard's.
  for (std::size_t job = 0; job < scenario.truth.size(); ++job) {
    if (scenario.plan.jobs[job].launch.selection.piece) scenario.truth[job].tests.clear();
  }
  result.run.apply(event::Planned{.plan = std::move(scenario.plan)});
  Rehearsal rehearsal(result.run, scenario.truth);
  Scheduler scheduler(result.run, rehearsal, std::move(scenario.estimates));
  result.makespan = rehearsal.play(scheduler);
  for (const Estimate& job : scenario.truth) result.total_work += job.work + job.startup;
  result.lower_bound = even_spread(result.run, scenario.truth);
  result.sharing_gain = sharing_gain(result.run, scenario.truth);
  return result;
}

}  // namespace coord::schedule
