#pragma once

#include <list>
#include <set>

#include "coordinator/bisect/search.hpp"
#include "coordinator/cli/bisect_agents.hpp"
#include "coordinator/repro/target.hpp"
#include "coordinator/schedule/pool.hpp"

namespace coord::commands {

/// Gives a search's trials to the slots of the agents, and reads the results.
class BisectTrials : public bisect::TrialRunner {
 public:
  /// Both must outlive it. For a test that no run has, it has an agent collect the earlier tests.
  BisectTrials(const repro::Target& target, BisectAgents& agents);

  Strings slots() override;
  void run(bisect::Round& round) override;

  const Strings& earlier() const { return earlier_; }
  /// What the test said when it last failed, and why it last neither passed nor failed.
  const std::string& failure() const { return failure_; }
  const std::string& obstacle() const { return obstacle_; }
  /// The earlier tests that some trials had to do without, each with how it ended their process.
  const std::map<std::string, std::string>& left_out() const { return left_out_; }

 private:
  struct Running {
    bisect::Trial* trial = nullptr;
    NodeId node = 0;
    Lease lease;
    bisect::Tests earlier;               ///< Those of the trial that it runs.
    std::optional<std::size_t> stopper;  ///< The last test that it ran, if that is an earlier one and failed.
    std::string stopper_failure;
    bool cancelled = false;
    bool void_result = false;  ///< Its GPU has failed.
  };

  struct Slot {
    const event::NodeJoined* node = nullptr;
    Lease lease;
    std::string place;
  };

  void collect_earlier();
  /// None only while an agent is on its way.
  std::vector<Slot> all_slots() const;
  std::vector<Slot> await_slots();
  void let_drained_go();
  void start_what_fits();
  void start(bisect::Trial& trial, const Slot& slot);
  void on_news(BisectAgents::News& news);
  void on_collected(const std::vector<TestCase>& cases);
  void on_test_ended(Running& attempt, const msg::TestEnded& ended);
  void on_result(bisect::Trial& trial, const Result& result);
  void on_health(NodeId node, const msg::DeviceHealth& health);
  void end(AttemptId attempt, bool run_again);
  void cancel_all();
  std::string headline_of(const Result& result) const;

  const repro::Target& target_;
  BisectAgents& agents_;
  Launch launch_;
  std::optional<ImportFacts> imports_{std::in_place};  ///< Until a worker finds that it cannot share them.
  Strings earlier_;
  bool is_collecting_ = false;
  std::list<bisect::Trial*> waiting_;
  std::map<AttemptId, Running> running_;
  std::set<schedule::Resource> lost_gpus_;
  std::set<std::pair<NodeId, int>> stuck_slots_;
  AttemptId next_attempt_ = 0;
  int restarts_ = 0;  ///< In this round.
  /// How often an earlier test has ended the process of a trial of this round.
  std::map<std::pair<const bisect::Trial*, std::size_t>, int> stops_;
  std::map<std::string, std::string> left_out_;
  std::string failure_;
  std::string obstacle_;
};

}  // namespace coord::commands
