#include <gtest/gtest.h>

#include "coordinator/schedule/forecast.hpp"
#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

/// Of 40 tests of 10 s, attempt 0 runs t1 and holds t2, and attempt 1 has t3 and t4.
void divide_long_file(Rig& rig) {
  rig.collect(0, 40);
  rig.test(0, 0, Outcome::passed, 10);
  rig.tell(0, msg::TestBegan{0, 1});
  rig.collect(1, 0);
  ASSERT_EQ(rig.orders().back(), "0: release 37");
  rig.tell(0, msg::Released{0, 37});
  ASSERT_EQ(rig.orders(), Strings{"1: select t3,t4"});
}

TEST(FurtherParts, ComeInTheFilesOrderAndGrowAsItsSpeedIsSeen) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  divide_long_file(rig);
  rig.test(1, 0, Outcome::passed, 10);
  rig.tell(1, msg::WantsMore{1});
  EXPECT_EQ(rig.orders(), Strings{"1: select t5,t6,t7,t8"});
  rig.tell(0, msg::TestEnded{0, 1, {Outcome::passed, Seconds(10)}});
  rig.tell(0, msg::WantsMore{0});
  EXPECT_EQ(rig.orders(), Strings{"0: select t9,t10,t11,t12"});
}

TEST(FurtherParts, NeverLieBeforeWhatAProcessHasRun) {
  Rig rig({gpu_node(2)}, {job_of("a")}, {known(100)});
  rig.collect(0, 10);
  rig.tell(0, msg::TestBegan{0, 0});
  rig.collect(1, 0);
  rig.tell(0, msg::Released{0, 1});
  EXPECT_EQ(rig.orders().back(), "1: select t9");
  rig.tell(1, msg::WantsMore{1});
  EXPECT_EQ(rig.orders(), Strings{"1: select "});
}

TEST(FurtherParts, WhatNoProcessCanTakeIsQueued) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  divide_long_file(rig);
  rig.scheduler->remove_node(0, AttemptEnd::interrupted, rig.now);
  rig.scheduler->give_up(rig.now);
  EXPECT_EQ(rig.run.counts.not_run, 39U);
}

TEST(FurtherParts, AProcessThatFailsEveryTestGetsNone) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  divide_long_file(rig);
  rig.test(1, 0, Outcome::failed, 10);
  rig.tell(1, msg::WantsMore{1});
  for (std::uint32_t position = 1; position < 5; ++position) rig.test(1, position, Outcome::failed, 10);
  rig.tell(1, msg::WantsMore{1});
  EXPECT_EQ(rig.orders().back(), "1: select ");
}

std::vector<Job> file_with_two_rules() {
  std::vector jobs(3, job_of("a"));
  jobs[0].launch.selection.none_of = {{.k = "one"}, {.k = "two"}};
  jobs[1].part = 1;
  jobs[2].part = 2;
  return jobs;
}

TEST(RuleParts, OnlyThoseWithTestsGetAProcess) {
  Rig rig({gpu_node(3)}, file_with_two_rules());
  EXPECT_EQ(rig.orders().size(), 1U);
  rig.tell(0, msg::Collected{.attempt = 0, .cases = {{.id = "t"}}, .digest = "d", .set_apart = {{1U}}});
  EXPECT_EQ(rig.orders().size(), 1U);
  EXPECT_TRUE(rig.run.jobs[1].ended);
  EXPECT_FALSE(rig.run.jobs[2].ended);
}

TEST(RuleParts, OneThatMayCollectOtherTestsOrHasHadLongOnesDoesNotWait) {
  std::vector jobs = file_with_two_rules();
  jobs[1].needs = gpus(2, 2);
  Rig rig({gpu_node(4)}, jobs, {known(1), {}, known(1)});
  EXPECT_EQ(rig.orders().size(), 2U);
  jobs[2].split = Split::no;
  EXPECT_EQ(Rig({gpu_node(4)}, jobs, {known(1), {}, known(60)}).orders().size(), 3U);
}

TEST(RuleParts, AllRunIfTheMainJobCannotTell) {
  Rig rig({gpu_node(3)}, file_with_two_rules());
  rig.orders();
  rig.tell(0, msg::Reported{0, file_case("a"), error_result(error_type::collection, "no module")});
  rig.finish(0);
  EXPECT_EQ(rig.orders().size(), 2U);
}

/// On 16 GPUs: 120 files of 10 to 130 s, and one of 2,000 s that history takes for `believed`.
double length_over_bound(double believed) {
  Scenario scenario{.nodes = {{.offer = gpu_node(16)}}};
  for (int file = 0; file <= 120; ++file) {
    scenario.plan.jobs.push_back(job_of(std::to_string(file)));
    scenario.truth.push_back({.work = Seconds(file == 0 ? 2000 : 10 + file), .startup = Seconds(20)});
    scenario.estimates.push_back(known(file == 0 ? believed : 10 + file));
  }
  const Forecast result = forecast(std::move(scenario));
  return result.makespan / result.lower_bound;
}

TEST(Takers, ALongFileEndsWithTheRunWhetherOrNotHistoryKnowsItsLength) {
  EXPECT_LT(length_over_bound(2000), 1.04);
  EXPECT_LT(length_over_bound(200), 1.04);
}

}  // namespace
}  // namespace coord::schedule
