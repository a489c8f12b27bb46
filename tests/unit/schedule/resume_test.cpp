#include <gtest/gtest.h>

#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

msg::Reported death(AttemptId attempt) {
  return {attempt, file_case("a"), error_result(error_type::exit, "boom")};
}

TEST(Resuming, ResultsThatAnAgentKeptCountOnce) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 4);
  rig.test(0, 0, Outcome::passed);
  rig.resume({msg::TestEnded{0, 0}, msg::TestEnded{0, 1, {Outcome::failed}}, msg::TestBegan{0, 2}});
  EXPECT_EQ(rig.orders(), Strings{"1: a t2,t3 on node 1, GPU 0"});
  EXPECT_EQ(rig.run.jobs[0].cases[0].tries.size(), 1U);
  EXPECT_TRUE(rig.run.jobs[0].cases[1].red());
}

TEST(Resuming, AFileThatBeganAndEndedMeanwhileDoesNotRunAgain) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.resume(
      {msg::Started{0}, msg::Collected{0, {{.id = "t0"}}, "same"}, msg::TestEnded{0, 0}, msg::Finished{0}});
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 1U);
}

TEST(Resuming, WhatFailsAfterBadNewsOfItsGpuIsNotAdopted) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 1);
  rig.resume(
      {msg::DeviceHealth{0, msg::Health::reset}, msg::TestEnded{0, 0, {Outcome::failed}}, msg::Finished{0}});
  EXPECT_EQ(rig.orders(), Strings{"1: a t0 on node 1, GPU 0"});
  EXPECT_TRUE(rig.run.jobs[0].cases[0].tries.empty());
}

TEST(Resuming, ADeathAtExitIsKnownAsSoonAsItIsReported) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 1);
  rig.test(0, 0, Outcome::passed);
  rig.tell(0, death(0));
  rig.resume();
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.of(Outcome::error), 1U);
}

TEST(Resuming, AnExitThatWasNotSeenIsOwedOverAnyNumberOfResumes) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 2);
  rig.test(0, 0, Outcome::passed);
  rig.test(0, 1, Outcome::passed);
  rig.resume();
  rig.resume();
  EXPECT_EQ(rig.orders(), Strings{"2: a t0,t1 on node 2, GPU 0"});
  RunRecord stopped = rig.run;
  stopped.apply(event::RunEnded{.stop = event::Stop::terminated});
  EXPECT_EQ(stopped.counts.not_run, 1U);

  rig.collect(2, 0);
  rig.run_tests(2, {Outcome::passed, Outcome::passed});
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.cases, 2U);
}

TEST(Resuming, ATeardownThatWasNotSeenIsOwedOverAnyNumberOfResumes) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 3);
  rig.test(0, 0, Outcome::passed);
  rig.tell(0, msg::TestEnded{.attempt = 0, .position = 1, .await_teardown = 1});
  rig.resume();
  EXPECT_EQ(rig.orders(), Strings{"1: a t2 on node 1, GPU 0"});
  rig.collect(1, 0);
  rig.run_tests(1, {Outcome::passed});
  EXPECT_EQ(rig.orders(), Strings{"2: a t1 on node 1, GPU 0"});
  rig.resume();
  EXPECT_EQ(rig.orders(), Strings{"3: a t1 on node 2, GPU 0"});
  RunRecord stopped = rig.run;
  stopped.apply(event::RunEnded{.stop = event::Stop::terminated});
  EXPECT_EQ(stopped.counts.not_run, 1U);

  rig.collect(3, 0);
  rig.run_tests(3, {Outcome::passed});
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.jobs[0].cases[1].tries.size(), 1U);
  EXPECT_EQ(rig.run.counts.red(), 0U);
}

TEST(Resuming, AJournalMayEndInTheMiddleOfACollection) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 1);
  rig.tear_journal_after<event::AttemptAssigned>();
  ASSERT_EQ(rig.run.open_attempts.at(0).assigned.tests.size(), 1U);
  ASSERT_TRUE(rig.run.jobs[0].cases.empty());
  rig.resume({msg::Collected{0, {{.id = "t0"}}, "same"}, msg::TestEnded{0, 0}, msg::Finished{0}});
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 1U);
}

TEST(Resuming, AJournalMayEndBetweenACleanExitAndTheEndOfItsCheck) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.collect(0, 1);
  rig.test(0, 0, Outcome::passed);
  rig.resume();
  rig.run_one_test(1, Outcome::passed);
  rig.tear_journal_after<event::ExitJudged>();
  ASSERT_TRUE(rig.run.open_attempts.contains(1));
  ASSERT_TRUE(rig.run.jobs[0].open_exits.empty());
  rig.resume();
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.red(), 0U);
}

TEST(Resuming, TheNumberOfAnAttemptThatWasNeverHeardOfIsNotUsedAgain) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  ASSERT_TRUE(rig.run.attempts.empty());
  rig.resume();
  EXPECT_EQ(rig.orders(), Strings{"1: a on node 1, GPU 0"});
}

TEST(Resuming, ARetiredGpuStaysRetiredAndItsVictimsStillRunAgain) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  rig.collect(0, 1);
  rig.test(0, 0, Outcome::failed);
  rig.tell(0, msg::DeviceHealth{0, msg::Health::sick, "ECC"});
  rig.resume();
  for (const std::string& order : rig.orders()) EXPECT_TRUE(order.ends_with("node 1, GPU 1")) << order;
  EXPECT_FALSE(rig.run.jobs[0].cases[0].settled);
}

/// Tells of a reset of both GPUs of node 0, lets these attempts end, and brings the GPUs back.
void reset_hive(Rig& rig, const std::vector<AttemptId>& running) {
  for (const int device : {0, 1}) rig.tell(running[0], msg::DeviceHealth{device, msg::Health::reset, "hang"});
  for (const AttemptId attempt : running) {
    rig.tell(attempt, msg::TestEnded{attempt, 0, {.outcome = Outcome::failed, .message = "device lost"}});
    rig.finish(attempt);
  }
  rig.orders();
  EXPECT_TRUE(rig.scheduler->done() || rig.scheduler->node_needs().could_go_on_later());
  for (const int device : {0, 1}) rig.tell(running[0], msg::DeviceHealth{device, msg::Health::ready});
}

TEST(Resets, TheTestThatResetsItsGpusWhenAloneIsBlamedAndItsNeighbourIsNotFlaky) {
  Rig rig({gpu_node(2)}, {job_of("culprit", 2), job_of("neighbour")}, {known(9), known(8)});
  for (const AttemptId attempt : {0, 1}) {
    rig.collect(attempt, 1);
    rig.tell(attempt, msg::TestBegan{attempt, 0});
  }
  reset_hive(rig, {0, 1});
  EXPECT_EQ(rig.orders(), Strings{"2: culprit t0 on node 0, GPU 1"});
  rig.collect(2, 0);
  rig.tell(2, msg::TestBegan{2, 0});
  reset_hive(rig, {2});
  EXPECT_EQ(rig.orders(), Strings{"3: neighbour t0 on node 0, GPU 0"});
  rig.run_one_test(3, Outcome::passed);

  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_TRUE(contains(rig.run.jobs[0].cases[0].result().text, "device lost"));
  EXPECT_EQ(rig.run.counts.red(), 1U);
  EXPECT_EQ(rig.run.jobs[1].cases[0].tries.size(), 1U);
  EXPECT_TRUE(rig.run.faults.empty());
}

TEST(Resets, OneOfAGpuThatHasJustBeenRetiredStillSpoilsItsLastResults) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  rig.collect(0, 1);
  rig.tell(0, msg::DeviceHealth{0, msg::Health::sick, "ECC"});
  rig.tell(0, msg::DeviceHealth{0, msg::Health::reset, "hang"});
  rig.run_tests(0, {Outcome::failed});
  EXPECT_TRUE(rig.run.jobs[0].cases[0].tries.empty());
  EXPECT_EQ(rig.orders().back(), "1: a t0 on node 0, GPU 1");
}

TEST(Resets, ALeadInThatResetsItsGpuIsLeftOut) {
  Rig rig({gpu_node(2)}, {job_of("a", 1)});
  rig.collect(0, 2);
  rig.test(0, 0, Outcome::passed);
  rig.tell(0, msg::TestEnded{0, 1, {.outcome = Outcome::error, .rerun = Rerun::behind_earlier}});
  rig.finish(0);
  for (const AttemptId attempt : {1, 2, 3}) {
    ASSERT_TRUE(contains(rig.orders().back(), ": a t0,t1 on"));
    rig.collect(attempt, 0);
    rig.tell(attempt, msg::TestBegan{attempt, 0});
    reset_hive(rig, {attempt});
  }
  ASSERT_TRUE(rig.orders().at(0).starts_with("4: a t1 on"));
  rig.run_one_test(4, Outcome::passed);
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 2U);
}

TEST(Resets, AFileThatResetsItsGpuAtImportComesToAnEnd) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  for (const AttemptId attempt : {0, 1, 2}) {
    rig.tell(attempt, msg::Started{attempt});
    reset_hive(rig, {attempt});
  }
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.red(), 1U);
}

}  // namespace
}  // namespace coord::schedule
