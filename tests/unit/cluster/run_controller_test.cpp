#include "coordinator/cluster/run_controller.hpp"

#include <gtest/gtest.h>

#include "common/wire/link_client.hpp"
#include "tests/unit/schedule/rig.hpp"

namespace coord::cluster {
namespace {

/// A run whose standing agents the test plays. Time moves only in `pass` and `appear`.
class Cluster : private RunIo {
 public:
  struct Agent {
    wire::LinkClient link;
    Offer offer;
    wire::Presence presence;
    std::vector<msg::Assign> assigned;
    bool was_released = false;
  };

  Cluster(int nodes, std::vector<Job> jobs)
      : plan_{.jobs = std::move(jobs)},
        link_server_(nodes, never),
        controller_({.nodes = nodes}, run, link_server_, *this, now_) {}

  /// The run hears of it from now on, but it greets only at `join`.
  Agent& appear(const std::string& name, int gpus, wire::Presence presence = {}) {
    Offer offer = schedule::gpu_node(gpus);
    offer.name = name;
    offer.cpu_slots = 1;
    Agent& agent =
        agents_.emplace(name, Agent{wire::LinkClient(name), offer, std::move(presence)}).first->second;
    pass(1);
    return agent;
  }

  void join(Agent& agent) {
    agent.link.open({.offer = agent.offer}, now_);
    settle();
  }

  void pass(int seconds) {
    for (int second = 0; second < seconds; ++second) {
      now_ += Seconds(1);
      for (const auto& [name, agent] : agents_)
        controller_.on_event(wire::AgentSeen{name, {.offer = agent.offer}, agent.presence}, now_);
      settle();
    }
  }

  bool ended() const { return controller_.ended(); }

  RunRecord run;

 private:
  void settle() {
    for (int turn = 0; turn < 4; ++turn) {
      std::vector<wire::LinkServerEvent> heard;
      for (auto& [name, agent] : agents_) {
        for (wire::Frame& frame : agent.link.flush(now_))
          link_server_.receive(wire::RoutedFrame{name, std::move(frame)}, now_, heard);
      }
      for (wire::LinkServerEvent& event : heard) controller_.on_event(std::move(event), now_);
      controller_.advance({}, now_);
      for (auto& [name, frame] : link_server_.flush_frames(now_)) deliver(agents_.at(name), std::move(frame));
    }
  }

  void deliver(Agent& agent, wire::Frame frame) const {
    std::vector<wire::LinkEvent> told;
    agent.link.receive(std::move(frame), now_, told);
    for (wire::LinkEvent& event : told) {
      std::visit(Overloaded{
                     [&](const msg::Begin&) { agent.link.send(msg::Ready{}); },
                     [&](const msg::Assign& assign) { agent.assigned.push_back(assign); },
                     [&](const msg::End&) { agent.was_released = true; },
                     [](const auto&) {},
                 },
                 std::get<msg::ToAgent>(event));
    }
  }

  void emit(Event event) override { run.apply(std::move(event)); }
  void store(const msg::Output& /*output*/) override {}
  void store(const msg::FilePiece& /*piece*/) override {}
  void say(const std::string& /*line*/) override {}
  Plan plan(const Strings& /*listed_files*/) override { return plan_; }
  std::vector<Estimate> estimate(const Plan& /*plan*/) override { return {}; }
  double speed_of(const std::string& /*node*/) override { return 1; }
  msg::Verify files_to_verify(const Plan& /*plan*/) override { return {}; }

  Plan plan_;
  Seconds now_{};
  std::map<std::string, Agent> agents_;
  wire::LinkServer link_server_;
  RunController controller_;
};

Job command(std::string name, Needs needs) {
  return {.launch = {.runner = Runner::command, .file = std::move(name)}, .needs = std::move(needs)};
}

TEST(RunController, WaitsForTheBusyAgentThatItsJobFitsThoughASmallOneTakesTheLastSeat) {
  Cluster cluster(2, {command("wide", schedule::gpus(2, 2))});
  auto& big = cluster.appear("big", 2, {.serving = {.id = "another run"}});
  cluster.join(cluster.appear("small", 1));
  cluster.pass(5);
  cluster.join(cluster.appear("also small", 1));
  ASSERT_EQ(cluster.run.nodes.size(), 2U);
  EXPECT_FALSE(cluster.ended());

  cluster.join(big);
  EXPECT_EQ(big.assigned.size(), 1U);
}

TEST(RunController, WaitsForAnAgentThatAJobOfSeveralNodesNeedsAndThatIsSlowToJoin) {
  Needs needs = schedule::gpus(1, 1);
  needs.nodes = 2;
  Cluster cluster(2, {command("group", needs)});
  auto& slow = cluster.appear("slow", 1);
  cluster.join(cluster.appear("quick", 1));
  cluster.pass(30);
  EXPECT_FALSE(cluster.ended());

  cluster.join(slow);
  EXPECT_EQ(slow.assigned.size(), 1U);
}

TEST(RunController, AnInvitedAgentDisplacesAnotherOnlyOnceThatIsIdle) {
  Job first = command("on the CPU", schedule::gpus(0, 0));
  first.rank = 1;
  Cluster cluster(1, {first, command("on any GPU", {})});
  auto& small = cluster.appear("small", 0);
  cluster.join(small);
  auto& invited = cluster.appear("invited", 1);
  cluster.join(invited);
  ASSERT_EQ(invited.assigned.size(), 1U);
  EXPECT_FALSE(small.was_released);

  const AttemptId attempt = small.assigned.at(0).attempt;
  small.link.send(msg::Reported{attempt, file_case(first.file()), {Outcome::passed}});
  small.link.send(msg::Finished{attempt});
  cluster.pass(1);
  EXPECT_TRUE(small.was_released);
  EXPECT_EQ(cluster.run.counts.of(Outcome::passed), 1U);
}

}  // namespace
}  // namespace coord::cluster
