#include <gtest/gtest.h>

#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

void name_tie(Rig& rig, AttemptId attempt, SessionTie tie) {
  rig.tell(attempt, msg::Tied{attempt, {std::move(tie)}});
  rig.finish(attempt);
}

TEST(Sessions, FilesWithOneTieShareAProcessOnceAllHaveStarted) {
  Rig rig({gpu_node(3)}, {job_of("a"), job_of("b"), job_of("c")}, {known(3), known(2), known(1)});
  rig.orders();
  name_tie(rig, 0, {"order"});
  name_tie(rig, 2, {"order"});
  EXPECT_EQ(rig.orders(), Strings{});
  rig.collect(1, 1);
  EXPECT_EQ(rig.orders(), Strings{"3: a on node 0, GPU 0"});
  EXPECT_EQ(rig.run.plan.jobs[0].joined, std::vector<JobId>{2});
  EXPECT_TRUE(rig.run.jobs[2].ended);
}

TEST(Sessions, FilesThatStartDifferentlyTakeTurns) {
  std::vector jobs{job_of("a"), job_of("b")};
  jobs[1].launch.args = {"-q"};
  Rig rig({gpu_node(2)}, jobs, {known(2), known(1)});
  rig.orders();
  name_tie(rig, 0, {"database"});
  name_tie(rig, 1, {"database"});
  EXPECT_EQ(rig.orders(), Strings{"2: a on node 0, GPU 0"});
  rig.run_one_test(2, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"3: b on node 0, GPU 0"});
}

TEST(Sessions, ATieThatAllowsOneSessionIsRefusedWhereTwoAreNeeded) {
  std::vector jobs{job_of("a"), job_of("b")};
  jobs[1].launch.args = {"-q"};
  Rig rig({gpu_node(2)}, jobs);
  name_tie(rig, 0, {.name = "report", .only_once = true});
  EXPECT_THROW(name_tie(rig, 1, {.name = "report", .only_once = true}), Refusal);
}

TEST(Ties, NoCutFallsBetweenTiedTests) {
  Rig rig({gpu_node(2)}, {job_of("long")});
  rig.collect(0, 9, "same", {{"t2", "t6"}});
  rig.test(0, 0, Outcome::passed, 10);
  rig.orders();
  rig.collect(1, 0);
  EXPECT_EQ(rig.orders(), Strings{"0: release 2"});
}

TEST(Ties, ARetryBringsTheTestsThatWereSkippedForTheFailure) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  rig.collect(0, 3, "same", {{"t0", "t2"}});
  rig.run_tests(0, {Outcome::failed, Outcome::passed, Outcome::skipped});
  EXPECT_EQ(rig.orders().back(), "1: a t0,t2 on node 0, GPU 0");
  rig.collect(1, 0);
  rig.run_tests(1, {Outcome::passed, Outcome::failed});
  EXPECT_TRUE(rig.run.jobs[0].cases[0].flaky());
  EXPECT_EQ(rig.run.jobs[0].cases[2].tries.size(), 1U);
  EXPECT_EQ(rig.run.jobs[0].cases[2].result().outcome, Outcome::failed);
}

TEST(Ties, ASkippedTestKeepsItsOutcomeIfTheRetryFailsAgain) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  rig.collect(0, 3, "same", {{"t0", "t1"}});
  rig.run_tests(0, {Outcome::failed, Outcome::skipped, Outcome::passed});
  rig.collect(1, 0);
  // As the last test of this process, it also gets the error of a module's teardown.
  rig.run_tests(1, {Outcome::failed, Outcome::error});
  EXPECT_EQ(rig.run.jobs[0].cases[1].result().outcome, Outcome::skipped);
}

/// Divides a file of five tests, of which the fourth fails in the later part.
void fail_in_later_part(Rig& rig, double first_test_seconds) {
  rig.collect(0, 5);
  rig.test(0, 0, Outcome::passed, first_test_seconds);
  rig.collect(1, 0);
  rig.tell(0, msg::Released{0, 2});
  ASSERT_EQ(rig.orders().back(), "1: select t3,t4");
  rig.run_tests(1, {Outcome::failed, Outcome::passed});
  rig.test(0, 1, Outcome::passed);
  rig.test(0, 2, Outcome::passed);
  rig.finish(0);
}

TEST(LaterParts, AFailureThatPassesBehindTheEarlierTestsIsStruckOut) {
  Rig rig({gpu_node(2)}, {program_of("a")});
  fail_in_later_part(rig, 10);
  EXPECT_EQ(rig.orders(), Strings{"2: a t0,t1,t2,t3 on node 0, GPU 0"});
  rig.collect(2, 0);
  rig.run_tests(2, std::vector(4, Outcome::passed));
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 5U);
  EXPECT_EQ(rig.run.counts.flaky, 0U);
  EXPECT_TRUE(rig.run.jobs[0].order_matters);
}

TEST(LaterParts, AFailureThatAlsoComesBehindThemStandsAsOneTry) {
  Rig rig({gpu_node(2)}, {program_of("a")});
  fail_in_later_part(rig, 10);
  rig.collect(2, 0);
  rig.run_tests(2, {Outcome::passed, Outcome::passed, Outcome::passed, Outcome::failed});
  EXPECT_TRUE(rig.run.jobs[0].cases[3].red());
  EXPECT_EQ(rig.run.jobs[0].cases[3].tries.size(), 1U);
  EXPECT_FALSE(rig.run.jobs[0].order_matters);
}

TEST(LaterParts, WhereTheEarlierTestsTakeTooLongTheFailureSaysSo) {
  Rig rig({gpu_node(2)}, {program_of("a")});
  fail_in_later_part(rig, 1000);
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_TRUE(contains(rig.run.jobs[0].cases[3].result().text, "without the earlier tests"));
}

TEST(Retries, EachFailureGetsAProcessOfItsOwn) {
  Rig rig({gpu_node(1), gpu_node(2)}, {job_of("a", 1)});
  rig.collect(0, 3);
  rig.run_tests(0, {Outcome::failed, Outcome::passed, Outcome::failed});
  EXPECT_EQ(rig.orders(),
            (Strings{"0: a on node 0, GPU 0", "1: a t0 on node 1, GPU 0", "2: a t2 on node 1, GPU 1"}));
}

TEST(Retries, AFailureInASharedTeardownIsRetriedBehindTheEarlierTests) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  rig.collect(0, 2);
  rig.test(0, 0, Outcome::passed);
  rig.tell(0, msg::TestEnded{0, 1, {.outcome = Outcome::error, .rerun = Rerun::behind_earlier}});
  rig.finish(0);
  EXPECT_EQ(rig.orders().back(), "1: a t0,t1 on node 0, GPU 0");
}

}  // namespace
}  // namespace coord::schedule
