#include <gtest/gtest.h>

#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

msg::Reported file_error(AttemptId attempt, const char* type) {
  return {attempt, file_case("a"), error_result(type, "boom")};
}

TEST(Outcomes, ARetryWaitsForAnotherGpuAndAPassThereIsFlaky) {
  Rig rig({gpu_node(2)}, {job_of("a", 1), job_of("b")}, {known(9), known(8)});
  rig.orders();
  rig.run_one_test(0, Outcome::failed);
  EXPECT_EQ(rig.orders(), Strings{});
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"2: a t0 on node 0, GPU 1"});
  rig.run_one_test(2, Outcome::passed);
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_TRUE(rig.run.jobs[0].cases.at(0).flaky());
}

TEST(Outcomes, ARetryGetsAsManyGpusAsTheTryThatFailed) {
  Job job = job_of("a", 1);
  job.needs = gpus(2, 4);
  Rig rig({gpu_node(6)}, {job});
  rig.run_one_test(0, Outcome::failed);
  rig.run_one_test(1, Outcome::failed);
  EXPECT_EQ(rig.run.attempts.at(1).started.lease.devices.size(), 4U);
}

TEST(Outcomes, ALostNodesTestsGoElsewhereButNotToAThird) {
  Rig rig({gpu_node(1), gpu_node(1), gpu_node(1)}, {job_of("a")});
  rig.collect(0, 3);
  rig.test(0, 0, Outcome::passed);
  rig.tell(0, msg::TestBegan{0, 1});
  rig.scheduler->remove_node(0, AttemptEnd::lost, rig.now);
  rig.scheduler->advance(rig.now);
  EXPECT_THROW(rig.tell(0, msg::TestEnded{0, 1}), Error);

  rig.tell(1, msg::TestBegan{1, 0});
  rig.scheduler->remove_node(1, AttemptEnd::lost, rig.now);
  rig.scheduler->advance(rig.now);
  EXPECT_EQ(rig.orders(),
            (Strings{"0: a on node 0, GPU 0", "1: a t1,t2 on node 1, GPU 0", "2: a t2 on node 2, GPU 0"}));
  EXPECT_EQ(rig.run.jobs[0].cases[1].result().type, error_type::crash);
}

TEST(Outcomes, ADeathAtExitIsClearedOnlyByAllItsTestsAgain) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  for (const AttemptId attempt : {0, 1}) {
    rig.collect(attempt, 2);
    rig.test(attempt, 0, Outcome::passed);
    rig.test(attempt, 1, Outcome::passed);
    rig.tell(attempt, file_error(attempt, error_type::exit));
    rig.finish(attempt);
  }
  EXPECT_EQ(rig.orders(), (Strings{"0: a on node 0, GPU 0", "1: a t0,t1 on node 0, GPU 0"}));
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 2U);
  EXPECT_EQ(rig.run.counts.of(Outcome::error), 1U);
}

/// Runs the attempt's first test, and no other.
void run_first(Rig& rig, AttemptId attempt, int collected, bool dies_at_exit) {
  rig.collect(attempt, collected);
  rig.test(attempt, 0, Outcome::passed);
  if (dies_at_exit) rig.tell(attempt, file_error(attempt, error_type::exit));
  rig.finish(attempt);
}

Job isolated_job(int retries) {
  Job job = job_of("a", retries);
  job.isolate = Isolate::test;
  return job;
}

TEST(Outcomes, ADeathAtExitIsNotClearedByTheRestOfTheFile) {
  Rig rig({gpu_node(1)}, {isolated_job(1)});
  run_first(rig, 0, 2, true);
  run_first(rig, 1, 0, true);
  run_first(rig, 2, 0, false);
  EXPECT_EQ(rig.orders(),
            (Strings{"0: a on node 0, GPU 0", "1: a t0 on node 0, GPU 0", "2: a t1 on node 0, GPU 0"}));
  EXPECT_EQ(rig.run.counts.of(Outcome::error), 1U);
}

TEST(Outcomes, EachDeathOfAFileNeedsARecheckOfItsOwn) {
  for (const int retries : {1, 2}) {
    Rig rig({gpu_node(2)}, {isolated_job(retries)});
    run_first(rig, 0, 2, true);
    ASSERT_EQ(rig.orders(),
              (Strings{"0: a on node 0, GPU 0", "1: a t0 on node 0, GPU 1", "2: a t1 on node 0, GPU 0"}));
    run_first(rig, 2, 0, true);
    run_first(rig, 1, 0, false);
    if (retries == 2) run_first(rig, 3, 0, false);
    EXPECT_TRUE(rig.scheduler->done());
    EXPECT_EQ(rig.run.counts.of(Outcome::error), retries == 1 ? 1U : 0U);
  }
}

TEST(Outcomes, ARecheckThatCrashesInItsLastTestClearsNothing) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  run_first(rig, 0, 1, true);
  rig.collect(1, 0);
  rig.tell(1, msg::TestEnded{1, 0, error_result(error_type::crash, "boom")});
  rig.finish(1);
  EXPECT_EQ(rig.run.counts.of(Outcome::error), 1U);
}

Job command_job(int retries) {
  Job job = job_of("a", retries);
  job.launch.runner = Runner::command;
  return job;
}

void run_command(Rig& rig, AttemptId attempt, Outcome outcome) {
  rig.tell(attempt, msg::Reported{attempt, file_case("a"), {outcome}});
  rig.finish(attempt);
}

TEST(Outcomes, AFailureThatIsSkippedOnItsRetryStands) {
  Rig tests({gpu_node(1)}, {job_of("a", 1)});
  tests.run_one_test(0, Outcome::failed);
  tests.run_one_test(1, Outcome::skipped);
  EXPECT_EQ(tests.run.counts.of(Outcome::failed), 1U);

  Rig command({gpu_node(1)}, {command_job(1)});
  run_command(command, 0, Outcome::failed);
  run_command(command, 1, Outcome::skipped);
  EXPECT_EQ(command.run.counts.of(Outcome::failed), 1U);
}

TEST(Outcomes, ACommandsRetryCannotTradeOneFailureForAnother) {
  Rig rig({gpu_node(1)}, {command_job(1)});
  for (const AttemptId attempt : {0, 1}) {
    rig.tell(attempt,
             msg::Reported{attempt, {.id = "x"}, {attempt == 0 ? Outcome::failed : Outcome::passed}});
    rig.tell(attempt,
             msg::Reported{attempt, {.id = "y"}, {attempt == 0 ? Outcome::passed : Outcome::failed}});
    rig.finish(attempt);
  }
  EXPECT_TRUE(rig.run.jobs[0].cases.at(0).flaky());
  EXPECT_TRUE(rig.run.jobs[0].cases.at(1).red());
}

TEST(Outcomes, TheRestOfAFileIsSkippedWhereTheFileIs) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  run_first(rig, 0, 3, false);
  run_command(rig, 1, Outcome::skipped);
  EXPECT_TRUE(rig.scheduler->done());
  EXPECT_EQ(rig.run.counts.cases, 3U);
  EXPECT_EQ(rig.run.counts.of(Outcome::skipped), 2U);
}

TEST(Outcomes, ACommandWhoseRepetitionNeverRanIsNotGreen) {
  Rig rig({gpu_node(1), Offer{}}, {command_job(0)}, {}, {.repeat = 2});
  run_command(rig, 0, Outcome::passed);
  rig.scheduler->remove_node(0, AttemptEnd::lost, rig.now);
  rig.scheduler->give_up(rig.now);
  EXPECT_EQ(rig.run.counts.not_run, 1U);
}

TEST(Outcomes, AnImportThatWorksOnRetryLeavesAWarning) {
  Rig rig({gpu_node(1)}, {job_of("a", 1)});
  rig.tell(0, file_error(0, error_type::collection));
  rig.collect(0, 0);
  rig.finish(0);
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.run.counts.cases, 1U);
  EXPECT_EQ(rig.run.jobs[0].warnings, Strings{"it was started again after this: boom"});
}

TEST(Outcomes, AnImportErrorIsKeptBesideTheRecheckOfADeathAndAfterIt) {
  for (const bool after_recheck : {false, true}) {
    Rig rig({gpu_node(2)}, {isolated_job(1)});
    run_first(rig, 0, 2, true);
    if (after_recheck) run_first(rig, 1, 0, false);
    rig.tell(2, file_error(2, error_type::collection));
    rig.finish(2);
    if (!after_recheck) run_first(rig, 1, 0, false);
    EXPECT_TRUE(rig.scheduler->done());
    EXPECT_EQ(rig.run.jobs[0].cases.at(2).result().type, error_type::collection);
  }
}

TEST(Outcomes, APassInASecondProcessDoesNotClearASettledFailure) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  rig.run_one_test(0, Outcome::failed);
  Attempt second{{.job = 0, .purpose = Purpose::rest, .tests = {0}}};
  OutcomeRecorder(rig.run, rig, 1)
      .test_ended(second, {0, 0, {Outcome::passed}}, EarlierTests::affordable, rig.now);
  EXPECT_TRUE(rig.run.jobs[0].cases[0].red());
}

TEST(Outcomes, AFileThatNeverGetsAnywhereStillEnds) {
  Rig rig({gpu_node(1)}, {job_of("a")});
  for (AttemptId attempt = 0; !rig.scheduler->done(); ++attempt) {
    ASSERT_LT(attempt, 5U);
    rig.collect(attempt, 2);
    rig.finish(attempt);
  }
  EXPECT_EQ(rig.run.counts.not_run, 2U);
}

/// Plays one-test files to the end, the one that was assigned last first, as quick failures would have it.
void play_out(Rig& rig, const std::function<Outcome(int device)>& outcome_on) {
  std::vector<std::string> open;
  while (!rig.scheduler->done()) {
    for (const std::string& order : rig.orders()) {
      if (contains(order, "GPU")) open.insert(order.ends_with("GPU 0") ? open.end() : open.begin(), order);
    }
    const std::string order = open.back();
    open.pop_back();
    rig.run_one_test(std::stoul(order), outcome_on(order.back() - '0'));
  }
}

TEST(SickGpus, OneThatFailsWhatPassesElsewhereIsRetiredAndItsVictimsRunAgain) {
  Rig rig({gpu_node(3)}, std::vector(20, job_of("a")), std::vector(20, known(5)));
  play_out(rig, [](int device) { return device == 0 ? Outcome::failed : Outcome::passed; });
  EXPECT_EQ(rig.run.counts.of(Outcome::passed), 20U);
  EXPECT_EQ(rig.run.counts.flaky, 3U);
  EXPECT_EQ(rig.run.faults.at(0).device->index, 0);
}

std::optional<AttemptId> oldest_attempt_on(const Rig& rig, NodeId node) {
  for (const auto& [id, open] : rig.run.open_attempts) {
    if (open.assigned.node == node) return id;
  }
  return std::nullopt;
}

TEST(SickGpus, OneWhoseAgentComesBackDuringItsCrossCheckIsRetiredAllTheSame) {
  Offer sick = gpu_node(1);
  sick.name = "sick";
  Rig rig({sick, gpu_node(3)}, std::vector(20, job_of("a")), std::vector(20, known(5)));
  while (const auto attempt = oldest_attempt_on(rig, 0)) rig.run_one_test(*attempt, Outcome::failed);
  // Each of the other GPUs comes free, and takes one of the failures.
  for (const AttemptId attempt : {1, 2, 3}) rig.run_one_test(attempt, Outcome::passed);
  rig.rejoin(0);
  const AttemptId after_return = oldest_attempt_on(rig, 2).value();
  ASSERT_TRUE(rig.run.faults.empty());

  while (rig.run.faults.empty()) rig.run_one_test(oldest_attempt_on(rig, 1).value(), Outcome::passed);
  rig.tell(after_return, msg::Finished{after_return, msg::Ending::interrupted});
  EXPECT_EQ(oldest_attempt_on(rig, 2), std::nullopt);
}

TEST(SickGpus, ACommandWithTwoVictimsRunsAgainOnce) {
  Job job = command_job(0);
  job.isolate = Isolate::test;
  Rig rig({gpu_node(3)}, {job});
  for (const char* id : {"x", "y"}) rig.tell(0, msg::Reported{0, {.id = id}, {Outcome::failed}});
  rig.finish(0);
  rig.tell(0, msg::DeviceHealth{0, msg::Health::sick, "ECC"});
  EXPECT_EQ(rig.orders(), (Strings{"0: a on node 0, GPU 0", "1: a on node 0, GPU 1"}));
}

TEST(SickGpus, ASuiteThatFailsEverywhereRetiresNone) {
  for (const int count : {1, 3}) {
    Rig rig({gpu_node(count)}, std::vector(20, job_of("a", 1)), std::vector(20, known(5)));
    play_out(rig, [](int /*device*/) { return Outcome::failed; });
    EXPECT_EQ(rig.run.counts.of(Outcome::failed), 20U);
    EXPECT_TRUE(rig.run.faults.empty());
  }
}

TEST(SickGpus, ASignalFromTheDriverExcusesTheRunningFilesFailures) {
  Rig rig({gpu_node(2)}, {job_of("a")});
  rig.collect(0, 2);
  rig.test(0, 0, Outcome::failed);
  rig.tell(0, msg::DeviceHealth{0, msg::Health::sick, "reset"});
  rig.tell(0, msg::Finished{0, msg::Ending::interrupted});
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), (Strings{"0: a on node 0, GPU 0", "0: cancel", "1: a t0 on node 0, GPU 1",
                                   "2: a t1 on node 0, GPU 1"}));
}

}  // namespace
}  // namespace coord::schedule
