#include <random>

#include <gtest/gtest.h>

#include "coordinator/schedule/closest_devices.hpp"
#include "coordinator/schedule/forecast.hpp"
#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

TEST(Placing, TheLongestJobsStartFirstAcrossNodes) {
  Rig rig({gpu_node(1), gpu_node(1)}, {job_of("short"), job_of("long"), job_of("middle")},
          {known(1), known(9), known(5)});
  EXPECT_EQ(rig.orders(), (Strings{"0: long on node 0, GPU 0", "1: middle on node 1, GPU 0"}));
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"2: short on node 1, GPU 0"});
}

TEST(Placing, ABlockedWideJobReservesItsMachine) {
  std::vector jobs{job_of("front"), job_of("wide"), job_of("a"), job_of("b")};
  jobs[0].rank = 1;
  jobs[1].needs = gpus(2, 2);
  Rig rig({gpu_node(2)}, jobs, {known(9), known(9), known(9), known(9)});
  EXPECT_EQ(rig.orders(), Strings{"0: front on node 0, GPU 0"});
  EXPECT_TRUE(contains(rig.scheduler->why_waiting().at(0), "is being emptied"));
  rig.run_one_test(0, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"1: wide on node 0, GPUs 0,1"});
}

TEST(Placing, SeveralGpusComeFromOneArchitecture) {
  Offer mixed = gpu_node(3);
  mixed.devices[1].arch = "gfx90a";
  Job all = job_of("all");
  all.needs.gpus = GpuCount::all;
  EXPECT_EQ(Rig({mixed}, {all}).orders(), Strings{"0: all on node 0, GPUs 0,2"});
}

TEST(Placing, NearGpusAreTakenTogether) {
  const std::vector<Device> devices{
      {.index = 0, .numa = 1}, {.index = 1, .numa = 0}, {.index = 2, .numa = 2}, {.index = 3, .numa = 1}};
  EXPECT_EQ(closest_devices(devices, {0, 1, 2, 3}, 2), (std::vector{0, 3}));
}

TEST(Placing, ALockIsHeldOncePerMachine) {
  std::vector jobs{job_of("a"), job_of("b"), job_of("c")};
  for (Job& job : jobs) job.needs.locks = {"port"};
  EXPECT_EQ(Rig({gpu_node(2), gpu_node(2)}, jobs).orders(),
            (Strings{"0: a on node 0, GPU 0", "1: b on node 1, GPU 0"}));
}

TEST(Placing, AJobThatFitsNowhereSaysWhatItNeeds) {
  Job job = job_of("allreduce");
  job.needs = gpus(8, 8);
  Rig rig({gpu_node(4)}, {job});
  ASSERT_TRUE(rig.scheduler->stranded());
  EXPECT_FALSE(rig.scheduler->node_needs().could_go_on_later());
  rig.scheduler->give_up(rig.now);
  EXPECT_EQ(rig.run.jobs[0].cases.at(0).result().message,
            "not run: it needs 8 GPUs on one node; the largest has 4 in service. Lower `gpus` or add a node");
}

TEST(Placing, AJobForANodeFromBeforeAResumeIsNotSkipped) {
  Job job = job_of("a");
  job.needs.when.arch = {"gfx90a"};
  Rig rig({gpu_node(1)}, {job});
  rig.run.apply(event::NodeJoined{.node = 1, .offer = {.devices = {{.arch = "gfx90a"}}}});
  rig.run.apply(event::NodeLeft{.node = 1});
  rig.scheduler->give_up(rig.now);
  EXPECT_EQ(rig.run.counts.not_run, 1U);
}

TEST(Placing, TheNextJobIsSentAheadAndRecalledForAnIdleSlot) {
  Rig rig({gpu_node(2)}, {job_of("a"), job_of("b"), job_of("c")}, {known(9), known(0.2), known(0.1)});
  rig.orders();
  rig.collect(1, 1);
  rig.tell(1, msg::TestBegan{1, 0});
  EXPECT_EQ(rig.orders(), Strings{"2: c on node 0, GPU 1, ahead"});
  rig.run_one_test(0, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"2: recall"});
  rig.tell(2, msg::Finished{2, msg::Ending::interrupted});
  EXPECT_EQ(rig.orders(), Strings{"3: c on node 0, GPU 0"});
}

TEST(Splitting, AnIdleSlotTakesHalfOfWhatIsLeft) {
  Rig rig({gpu_node(2)}, {program_of("long")});
  rig.collect(0, 9);
  rig.test(0, 0, Outcome::passed, 10);
  EXPECT_EQ(rig.orders(), (Strings{"0: long on node 0, GPU 0", "1: long to take on node 0, GPU 1"}));
  rig.collect(1, 0);
  EXPECT_EQ(rig.orders(), Strings{"0: release 4"});
  rig.tell(0, msg::Released{0, 3});
  EXPECT_EQ(rig.orders(), Strings{"1: select t6,t7,t8"});
}

TEST(Splitting, AFileWhoseIdsDifferRunsWhole) {
  Rig rig({gpu_node(2)}, {job_of("random")}, {known(100)});
  EXPECT_EQ(rig.orders(), (Strings{"0: random on node 0, GPU 0", "1: random to take on node 0, GPU 1"}));
  rig.collect(1, 0, "other");
  rig.collect(0, 9);
  rig.finish(1);
  rig.test(0, 0, Outcome::passed, 10);
  EXPECT_EQ(rig.orders(), Strings{"1: select "});
  EXPECT_EQ(rig.run.jobs[0].warnings.size(), 1U);
}

TEST(Splitting, AShortFileStaysWhole) {
  Rig rig({gpu_node(2)}, {job_of("short")});
  rig.collect(0, 9);
  rig.test(0, 0, Outcome::passed, 2);
  EXPECT_EQ(rig.orders().size(), 1U);
}

TEST(Forecast, ASkewedSuiteEndsNearTheBoundWithAnyHistory) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random(seed);
    Scenario scenario;
    for (NodeId node = 0; node < 2; ++node) scenario.nodes.push_back({.node = node, .offer = gpu_node(4)});
    for (int file = 1; file <= 60; ++file) {
      const double seconds = 8000.0 / (1 + random() % 60) / (1 + random() % 4);
      scenario.plan.jobs.push_back(job_of(std::to_string(file)));
      scenario.truth.push_back({.work = Seconds(seconds), .startup = Seconds(10)});
      scenario.estimates.push_back(
          seed % 2 == 0 ? Estimate{} : known(seconds * static_cast<double>(1 + random() % 4) / 2));
    }
    const Forecast result = forecast(std::move(scenario));
    EXPECT_GE(result.makespan, result.lower_bound) << seed;
    EXPECT_LE(result.makespan, 1.05 * result.lower_bound) << seed;
  }
}

}  // namespace
}  // namespace coord::schedule
