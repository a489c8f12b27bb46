#include <gtest/gtest.h>

#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

using Nodes = std::vector<NodeId>;

Nodes unneeded(const Rig& rig) { return rig.scheduler->node_needs().unneeded(rig.now); }

Job whole(std::string file, int retries = 0) {
  Job job = job_of(std::move(file), retries);
  job.split = Split::no;
  return job;
}

void give_back(Rig& rig, NodeId node) {
  rig.scheduler->let_go(node);
  rig.scheduler->remove_node(node, AttemptEnd::interrupted, rig.now);
}

TEST(NodeNeeds, ANodeIsUnneededOnceItIsIdleAndNothingWaits) {
  Rig rig({gpu_node(1), gpu_node(1)}, {whole("long"), whole("b"), whole("c")},
          {known(99), known(2), known(1)});
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(unneeded(rig), Nodes{});
  rig.run_one_test(2, Outcome::passed);
  EXPECT_EQ(unneeded(rig), Nodes{1});
}

TEST(NodeNeeds, OneOtherPlaceIsKeptUntilTheLastRetry) {
  Rig rig({gpu_node(1), gpu_node(4), gpu_node(1)}, {whole("flaky", 1)});
  EXPECT_EQ(unneeded(rig), Nodes{1});
  give_back(rig, 1);
  rig.run_one_test(0, Outcome::failed);
  EXPECT_EQ(rig.orders().back(), "1: flaky t0 on node 2, GPU 0");
  EXPECT_EQ(unneeded(rig), Nodes{0});
}

TEST(NodeNeeds, AnotherGpuOfTheBusyNodeDoesForARetry) {
  const Rig rig({gpu_node(2), gpu_node(2)}, {whole("flaky", 1)});
  EXPECT_EQ(unneeded(rig), Nodes{1});
}

TEST(NodeNeeds, ANodeTooSmallForTheWaitingJobsGoesAndOneThatIsOnlyOccupiedStays) {
  std::vector jobs{whole("a"), whole("b")};
  for (Job& job : jobs) job.needs = gpus(4, 4);
  Rig rig({gpu_node(4), gpu_node(2), gpu_node(4)}, jobs);
  rig.scheduler->on_message(2, msg::DeviceHealth{0, msg::Health::occupied}, rig.now);
  rig.tell(1, msg::Finished{1, msg::Ending::interrupted});
  EXPECT_EQ(unneeded(rig), Nodes{1});
}

TEST(NodeNeeds, NodesStayWhileAFileMayYetBeSplit) {
  Rig rig({gpu_node(1), gpu_node(1)}, {job_of("unknown")});
  EXPECT_EQ(unneeded(rig), Nodes{});
  rig.collect(0, 8);
  EXPECT_EQ(rig.scheduler->node_needs().unneeded(rig.now, Comeback::quick), Nodes{});
  rig.test(0, 0, Outcome::passed, 0.1);
  EXPECT_EQ(unneeded(rig), Nodes{});
  EXPECT_EQ(rig.scheduler->node_needs().unneeded(rig.now, Comeback::quick), Nodes{1});
  for (std::uint32_t position = 1; position < 4; ++position) rig.test(0, position, Outcome::passed, 0.1);
  EXPECT_EQ(unneeded(rig), Nodes{1});

  give_back(rig, 1);
  EXPECT_FALSE(rig.scheduler->node_needs().misses(1, rig.now));
  rig.test(0, 4, Outcome::passed, 900);
  EXPECT_TRUE(rig.scheduler->node_needs().misses(1, rig.now));
}

TEST(NodeNeeds, ANodeIsMissedWhenTheLastGpuFails) {
  Rig rig({gpu_node(1), gpu_node(1)}, {whole("a")});
  give_back(rig, 1);
  EXPECT_FALSE(rig.scheduler->node_needs().misses(1, rig.now));
  rig.tell(0, msg::DeviceHealth{0, msg::Health::sick});
  rig.tell(0, msg::Finished{0, msg::Ending::interrupted});
  EXPECT_TRUE(rig.scheduler->node_needs().misses(1, rig.now));
}

/// Both nodes are busy with a short job at first, and then get their limits.
Rig& limited(std::optional<Rig>& rig, Tenure first, Tenure second) {
  std::vector jobs{whole("x"), whole("y"), whole("long"), whole("short")};
  jobs[0].rank = jobs[1].rank = 1;
  rig.emplace(std::vector{gpu_node(1), gpu_node(1)}, jobs,
              std::vector{known(9), known(8), known(600), known(30)});
  rig->scheduler->limit_node(0, first, rig->now);
  rig->scheduler->limit_node(1, second, rig->now);
  rig->orders();
  return *rig;
}

TEST(EndTimes, ANodeThatEndsSoonGetsOnlyWhatEndsSooner) {
  std::optional<Rig> storage;
  Rig& rig = limited(storage, {Seconds(100)}, {Seconds(1000)});
  rig.run_one_test(0, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"2: short on node 0, GPU 0"});
  rig.run_one_test(2, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{});
  EXPECT_EQ(unneeded(rig), Nodes{0});
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"3: long on node 1, GPU 0"});
}

TEST(EndTimes, AJobWaitsForANewAllocationThatCanHoldIt) {
  std::optional<Rig> storage;
  Rig& rig = limited(storage, {Seconds(1000), true}, {Seconds(1000), true});
  rig.now = Seconds(500);
  for (const AttemptId attempt : {0, 1, 2}) rig.run_one_test(attempt, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"2: short on node 0, GPU 0"});
  EXPECT_EQ(unneeded(rig), (Nodes{0, 1}));
  give_back(rig, 0);
  EXPECT_TRUE(rig.scheduler->node_needs().misses(0, rig.now));
}

TEST(EndTimes, AJobThatNoAllocationCanHoldGetsTheLongestAndAWarning) {
  std::optional<Rig> storage;
  Rig& rig = limited(storage, {Seconds(100)}, {Seconds(300)});
  rig.run_one_test(0, Outcome::passed);
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), (Strings{"2: short on node 0, GPU 0", "3: long on node 1, GPU 0"}));
  EXPECT_TRUE(contains(rig.run.jobs[2].warnings.at(0), "Ask for more time"));
}

TEST(EndTimes, ATestThatOutlastsTwoAllocationsIsAnError) {
  Rig rig({gpu_node(1), gpu_node(1)}, {whole("endless")});
  for (const NodeId node : {0, 1}) {
    rig.scheduler->limit_node(node, {Seconds(60), true}, rig.now);
    rig.collect(node, 1);
    rig.tell(node, msg::TestBegan{node, 0});
    rig.now += Seconds(60);
    rig.scheduler->remove_node(node, AttemptEnd::interrupted, rig.now);
    rig.scheduler->advance(rig.now);
  }
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.of(Outcome::error), 1);
}

}  // namespace
}  // namespace coord::schedule
