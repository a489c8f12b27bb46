#pragma once

#include <optional>
#include <utility>

#include "coordinator/schedule/adoption.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::schedule {

inline Offer gpu_node(int gpus) {
  Offer offer{.name = "node"};
  for (int index = 0; index < gpus; ++index) offer.devices.push_back({.index = index, .arch = "gfx942"});
  return offer;
}

inline Job job_of(std::string file, int retries = 0) {
  return {.launch = {.file = std::move(file)}, .retries = retries};
}

/// Its processes take no further parts, so a taker is given its whole share.
inline Job program_of(std::string file) {
  return {.launch = {.runner = Runner::gtest, .file = std::move(file)}};
}

inline Needs gpus(int least, int most) {
  return {.gpus = GpuCount::range, .min_gpus = least, .max_gpus = most};
}

inline Estimate known(double seconds) { return {.work = Seconds(seconds), .known = true}; }

/// A scheduler whose agents the test plays, one message at a time.
class Rig : public Sink {
 public:
  Rig(const std::vector<Offer>& offers, std::vector<Job> jobs, std::vector<Estimate> estimates = {},
      Policy policy = {}) {
    for (NodeId node = 0; node < offers.size(); ++node)
      Rig::emit(event::NodeJoined{.node = node, .offer = offers[node]});
    Rig::emit(event::Planned{.plan = {.jobs = std::move(jobs)}});
    scheduler.emplace(run, *this, std::move(estimates), policy);
    for (NodeId node = 0; node < offers.size(); ++node) scheduler->add_node(node);
    scheduler->advance(now);
  }

  /// Replaces the scheduler with one that knows only the record, and the last node with one like it.
  /// `kept` is what that node's agent hands over.
  void resume(std::vector<msg::ToCoordinator> kept = {}) {
    event::NodeJoined joined = run.nodes.rbegin()->second.joined;
    emit(event::RunResumed{now});
    Adoption adoption(run, *this, 1, now);
    adoption.begin_node(joined.node);
    for (msg::ToCoordinator& message : kept) adoption.on_message(joined.node, std::move(message), now);
    adoption.end_node(joined.node++, now);
    emit(joined);
    orders_.clear();
    scheduler.emplace(run, *this, std::vector<Estimate>{});
    scheduler->add_node(joined.node);
    scheduler->advance(now);
  }

  /// Forgets all that followed the latest event of this kind, as a kill may. Call `resume` next.
  template <class Kind>
  void tear_journal_after() {
    while (!std::holds_alternative<Kind>(journal_.back())) journal_.pop_back();
    run = {};
    for (const Event& event : journal_) run.apply(event);
  }

  /// The node is lost, and its agent comes back as the newest one.
  void rejoin(NodeId node) {
    scheduler->remove_node(node, AttemptEnd::lost, now);
    emit(event::NodeLeft{node, now});
    event::NodeJoined joined = run.nodes.at(node).joined;
    joined.node = run.nodes.rbegin()->first + 1;
    emit(joined);
    scheduler->add_node(joined.node);
    scheduler->advance(now);
  }

  /// What was sent since the last call, a line each.
  Strings orders() { return std::exchange(orders_, {}); }

  void tell(AttemptId attempt, msg::ToCoordinator message) {
    scheduler->on_message(nodes_.at(attempt), std::move(message), now);
    scheduler->advance(now);
  }
  void collect(AttemptId attempt, int tests, const std::string& digest = "same",
               std::vector<Strings> ties = {}) {
    msg::Collected collected{.attempt = attempt, .digest = digest, .ties = std::move(ties)};
    for (int test = 0; test < tests; ++test) collected.cases.push_back({.id = fmt::format("t{}", test)});
    tell(attempt, std::move(collected));
  }
  void test(AttemptId attempt, std::uint32_t position, Outcome outcome, double seconds = 1) {
    tell(attempt, msg::TestBegan{attempt, position});
    now += Seconds(seconds);
    tell(attempt, msg::TestEnded{attempt, position, {outcome, Seconds(seconds)}});
  }
  void finish(AttemptId attempt) { tell(attempt, msg::Finished{attempt}); }
  /// Runs the attempt's whole list, and finishes it.
  void run_tests(AttemptId attempt, const std::vector<Outcome>& outcomes) {
    for (std::uint32_t position = 0; position < outcomes.size(); ++position)
      test(attempt, position, outcomes[position]);
    finish(attempt);
  }
  void run_one_test(AttemptId attempt, Outcome outcome) {
    collect(attempt, 1);
    test(attempt, 0, outcome);
    finish(attempt);
  }

  RunRecord run;
  Seconds now{};
  std::optional<Scheduler> scheduler;

 private:
  void emit(Event event) override {
    journal_.push_back(event);
    run.apply(std::move(event));
  }

  void assign(NodeId node, JobId /*job*/, msg::Assign attempt) override {
    nodes_[attempt.attempt] = node;
    const std::string tests = attempt.scope == msg::Scope::ask ? " to take"
                              : attempt.tests.empty()          ? ""
                                                               : " " + join(attempt.tests, ",");
    orders_.push_back(fmt::format("{}: {}{} on node {}, {}{}", attempt.attempt, attempt.launch.file, tests,
                                  node, describe_lease(attempt.lease), attempt.sent_ahead ? ", ahead" : ""));
  }

  void send(NodeId /*node*/, msg::ToAgent message) override {
    orders_.push_back(std::visit(
        Overloaded{
            [](const msg::Select& m) { return fmt::format("{}: select {}", m.attempt, join(m.tests, ",")); },
            [](const msg::Release& m) { return fmt::format("{}: release {}", m.attempt, m.count); },
            [](const msg::Recall& m) { return fmt::format("{}: recall", m.attempt); },
            [](const msg::Cancel& m) { return fmt::format("{}: cancel", m.attempt); },
            [](const auto&) { return std::string("unexpected"); },
        },
        message));
  }

  std::vector<Event> journal_;
  Strings orders_;
  std::map<AttemptId, NodeId> nodes_;
};

}  // namespace coord::schedule
