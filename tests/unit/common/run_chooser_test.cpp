#include "common/wire/run_chooser.hpp"

#include <gtest/gtest.h>

#include "common/wire/link_server.hpp"

namespace coord::wire {
namespace {

/// Runs by port, of which the agent knows only the first.
struct Head {
  explicit Head(bool once = false) : agent("agent", {1}, once) { agent.open({}, now); }

  LinkServer& add(int port, Ticket ticket, bool launched = false) {
    runs.try_emplace(port, 1, Seconds(30)).first->second.enter_queue(std::move(ticket), launched);
    list_ports();
    return runs.at(port);
  }

  void list_ports() {
    for (auto& [port, run] : runs) {
      std::vector<int> others;
      for (const auto& other : runs) {
        if (other.first != port) others.push_back(other.first);
      }
      run.list_ports(others);
    }
  }

  /// Returns the port of the run that the agent then serves, or 0.
  int settle() {
    for (int round = 0; round < 8; ++round) exchange();
    return agent.established() ? agent.lines().at(*agent.session_line()).port : 0;
  }

  void exchange() {
    agent.expire(now, told);
    for (const auto& [id, line] : agent.lines()) {
      if (!line.connected && runs.contains(line.port)) agent.on_connected(id);
      if (line.connected && !runs.contains(line.port)) agent.on_disconnected(id, now);
    }
    std::vector<LinkServerEvent> heard;
    for (const auto& [line, frame] : agent.flush(now)) {
      if (const auto run = runs.find(agent.lines().at(line).port); run != runs.end())
        run->second.receive({std::to_string(line), encode(frame)}, now, heard);
    }
    for (auto& [port, run] : runs) {
      for (const Packet& packet : run.flush(now))
        agent.receive(std::stoi(packet.route), packet.bytes, now, told);
    }
  }

  Seconds now{};
  RunChooser agent;
  std::map<int, LinkServer> runs;
  std::vector<LinkEvent> told;
};

TEST(RunChooser, GoesToTheHighestPriorityAndThenTheOldest) {
  Head head;
  head.add(1, {.id = "oldest", .since = Seconds(1)});
  head.add(2, {.id = "young", .priority = 1, .since = Seconds(3)});
  head.add(3, {.id = "old", .priority = 1, .since = Seconds(2)});
  head.add(4, {.id = "no work", .priority = 9}).set_demand("agent", Demand::if_spare);
  EXPECT_EQ(head.settle(), 3);
}

TEST(RunChooser, GoesOnToTheNextRunWhenTheFirstHasJustFilledUp) {
  Head head;
  head.add(1, {.id = "second"});
  LinkServer& first = head.add(2, {.id = "first", .priority = 1});
  head.exchange();
  head.exchange();
  first.close_doors();
  EXPECT_EQ(head.settle(), 1);
  EXPECT_TRUE(first.empty());
}

TEST(RunChooser, AStandingAgentFindsOtherRunsThroughALaunchedOneButDoesNotServeIt) {
  Head head;
  head.add(1, {.id = "launched", .priority = 1}, true);
  EXPECT_EQ(head.settle(), 0);
  head.add(2, {.id = "standing"});
  EXPECT_EQ(head.settle(), 2);
}

TEST(RunChooser, AnAgentThatARunHasStartedServesNoOther) {
  Head head(true);
  head.add(1, {.id = "launched"}, true);
  head.add(2, {.id = "urgent", .priority = 9});
  EXPECT_EQ(head.settle(), 1);
  EXPECT_EQ(head.agent.lines().size(), 1U);
}

TEST(RunChooser, TakesAnotherRunsWordThatItsOwnHasEnded) {
  Head head;
  head.add(1, {.id = "second"});
  head.add(2, {.id = "first", .priority = 1});
  ASSERT_EQ(head.settle(), 2);
  head.runs.erase(2);
  head.settle();
  head.now += presence_interval;
  EXPECT_EQ(head.settle(), 2) << "While it is listed, the network may be at fault";

  head.list_ports();
  head.settle();
  EXPECT_TRUE(std::holds_alternative<Lost>(head.told.at(0)));
  head.agent.open({}, head.now);
  EXPECT_EQ(head.settle(), 1);
}

}  // namespace
}  // namespace coord::wire
