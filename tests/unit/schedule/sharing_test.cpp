#include <gtest/gtest.h>

#include "coordinator/record/sharing_gain.hpp"
#include "coordinator/schedule/forecast.hpp"
#include "tests/unit/schedule/rig.hpp"

namespace coord::schedule {
namespace {

constexpr std::uint64_t gib = std::uint64_t{1} << 30U;

/// With GPUs of 16 GiB.
Offer packed_node(int gpus = 1, int cores = 16) {
  Offer offer = gpu_node(gpus);
  for (Device& device : offer.devices) device.memory_bytes = 16 * gib;
  offer.slots_per_gpu = 8;
  offer.packs_gpus = true;
  offer.cores = cores;
  offer.memory_bytes = 64 * gib;
  return offer;
}

Estimate measured(double seconds, Load load, const std::string& arch = "gfx942") {
  Estimate estimate = known(seconds);
  estimate.gpu_use[arch] = {.load = load, .work = Seconds(seconds)};
  return estimate;
}

std::vector<Job> numbered_jobs(int count) {
  std::vector<Job> jobs;
  jobs.reserve(count);
  for (int number = 0; number < count; ++number) jobs.push_back(job_of(fmt::format("f{}", number)));
  return jobs;
}

/// How many of 12 equal jobs come to run at once.
AttemptId workers_on(const Offer& offer, const Estimate& estimate) {
  Rig rig({offer}, numbered_jobs(12), std::vector(12, estimate));
  for (AttemptId attempt = 0; attempt < rig.run.next_attempt; ++attempt) rig.collect(attempt, 2);
  return rig.run.next_attempt;
}

TEST(Sharing, AFileThatMustStayWholeIsRepeatedForAFalseSkipHoweverLongItIs) {
  std::vector jobs = numbered_jobs(2);
  jobs[0].split = Split::no;
  Rig rig({packed_node()}, jobs, {measured(900, {.device_bytes = gib}), measured(9, {.device_bytes = gib})});
  rig.collect(0, 3);
  rig.run_one_test(1, Outcome::passed);
  rig.test(0, 0, Outcome::passed, 450);
  rig.tell(0, msg::TestBegan{0, 1});
  rig.tell(0, msg::TestEnded{0, 1, {.outcome = Outcome::skipped, .type = "pytest.skip"}});
  rig.test(0, 2, Outcome::passed, 450);
  rig.finish(0);
  EXPECT_TRUE(rig.orders().back().starts_with("2: f0 t1 on"));
  rig.run_one_test(2, Outcome::passed);
  EXPECT_TRUE(rig.orders().back().starts_with("3: f0 t0,t1,t2 on"));
}

TEST(Sharing, AGpuTakesWhatItsMemoryItsTimeAndTheMachineBear) {
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.device_bytes = gib})), 8U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.device_bytes = 4 * gib})), 3U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.device_bytes = 14 * gib})), 1U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.busy_percent = 30})), 4U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.busy_percent = 90})), 1U);
  EXPECT_EQ(workers_on(packed_node(1, 3), measured(9, {.core_percent = 100})), 3U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.host_bytes = 24 * gib})), 2U);
  Offer with_display = packed_node();
  with_display.devices[0].occupied_bytes = 4 * gib;
  EXPECT_EQ(workers_on(with_display, measured(9, {.device_bytes = 4 * gib})), 2U);
}

TEST(Sharing, AJobThatWasNotMeasuredOnThisArchitectureRunsAlone) {
  EXPECT_EQ(workers_on(packed_node(), known(9)), 1U);
  EXPECT_EQ(workers_on(packed_node(), measured(9, {.device_bytes = gib}, "gfx90a")), 1U);
}

TEST(Sharing, AJobThatNeedsAWholeGpuStartsWhileOneIsEmpty) {
  const Estimate light = measured(9, {.device_bytes = gib});
  Rig rig({packed_node(2)}, numbered_jobs(3), {light, light, measured(1, {.device_bytes = 14 * gib})});
  EXPECT_EQ(rig.orders(),
            (Strings{"0: f2 on node 0, GPU 0", "1: f0 on node 0, GPU 1", "2: f1 on node 0, GPU 1"}));
}

TEST(Sharing, NoMoreWorkersStartAtOnceThanThereAreCores) {
  Rig rig({packed_node(1, 2)}, numbered_jobs(4), std::vector(4, measured(9, {})));
  EXPECT_EQ(rig.orders().size(), 2U);
  rig.collect(0, 2);
  EXPECT_EQ(rig.orders(), Strings{"2: f2 on node 0, GPU 0"});
}

TEST(Sharing, StatedPartsOfAGpuAddUpToNoMoreThanAllOfIt) {
  std::vector jobs = numbered_jobs(5);
  for (Job& job : jobs) job.needs.gpu_percent = 30;
  EXPECT_EQ(Rig({packed_node()}, jobs).orders().size(), 3U);
  Offer fixed = gpu_node(1);
  fixed.slots_per_gpu = 8;
  EXPECT_EQ(Rig({fixed}, jobs).orders().size(), 3U);
}

TEST(Sharing, AFailureRunsAgainAloneBehindItsEarlierTestsAndOnlyOneGpuIsEmptiedForIt) {
  std::vector jobs = numbered_jobs(6);
  jobs[0].retries = 1;
  Rig rig({packed_node(2)}, jobs, std::vector(6, measured(9, {.device_bytes = 6 * gib})));
  EXPECT_EQ(rig.orders().size(), 4U);
  rig.collect(0, 3);
  rig.test(0, 0, Outcome::passed);
  rig.test(0, 1, Outcome::failed);
  rig.finish(0);
  EXPECT_EQ(rig.orders(), Strings{"0: cancel"});
  rig.run_one_test(1, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"4: f4 on node 0, GPU 1"});
  rig.run_one_test(2, Outcome::passed);
  EXPECT_EQ(rig.orders(), Strings{"5: f0 t0,t1,t2 on node 0, GPU 0"});
  rig.collect(5, 0);
  rig.run_tests(5, {Outcome::passed, Outcome::failed, Outcome::passed});
  EXPECT_EQ(rig.run.jobs[0].cases[1].tries.size(), 1U);
  EXPECT_FALSE(rig.run.jobs[0].cases[1].settled) << "its retry is still to come";
}

TEST(Sharing, AFailureWithNoNeighbourInSightIsAnOutcomeUnlessTheJobWasHeldToAShare) {
  Offer offer = gpu_node(1);
  offer.slots_per_gpu = 2;
  for (const bool is_held : {false, true}) {
    Job job = job_of("f");
    if (is_held) job.launch.env["FRACTION"] = "{gpu_share}";
    Rig rig({offer}, {job});
    rig.run_one_test(0, Outcome::failed);
    EXPECT_EQ(rig.run.counts.red(), is_held ? 0U : 1U);
    EXPECT_EQ(rig.scheduler->done(), !is_held);
  }
}

TEST(Sharing, AFailureThatAnAgentHandsOverAfterAResumeIsNoOutcomeEither) {
  Rig rig({packed_node()}, numbered_jobs(2), std::vector(2, measured(9, {})));
  rig.collect(0, 1);
  rig.resume({msg::TestEnded{0, 0, {Outcome::failed}}, msg::Finished{0}});
  EXPECT_TRUE(rig.run.jobs[0].cases[0].tries.empty());
  EXPECT_EQ(rig.orders(), Strings{"2: f0 t0 on node 1, GPU 0"});
}

TEST(Sharing, AGpuGetsOneWorkerOnceNeighboursSlowEachOtherAsMuchAsTheyGain) {
  for (const double seconds : {10, 30}) {
    Rig rig({packed_node()}, numbered_jobs(9), std::vector(9, measured(10, {.device_bytes = 4 * gib})));
    for (AttemptId attempt = 0; attempt < 3; ++attempt) rig.collect(attempt, 1);
    rig.now += Seconds(seconds);
    rig.orders();
    for (AttemptId attempt = 0; attempt < 3; ++attempt) {
      rig.tell(attempt, msg::TestEnded{attempt, 0, {Outcome::passed, Seconds(seconds)}});
      rig.finish(attempt);
    }
    EXPECT_EQ(rig.orders().size(), seconds == 10 ? 3U : 1U);
    EXPECT_EQ(rig.run.attempts.at(0).ended->sharing->contention, seconds == 10 ? 0 : 100);
  }
}

TEST(Sharing, AForecastSaysWhatAutoWouldSave) {
  Scenario scenario{.plan = {.jobs = numbered_jobs(8)}, .nodes = {{.offer = gpu_node(1)}}};
  scenario.estimates = scenario.truth = std::vector(8, measured(10, {}));
  EXPECT_EQ(forecast(scenario).sharing_gain, std::nullopt);
  for (Estimate& truth : scenario.truth) truth.gpu_use.begin()->second.workers = 4;
  EXPECT_EQ(forecast(scenario).sharing_gain, Seconds(60));
}

TEST(Sharing, ARunSaysWhatAutoWouldHaveSaved) {
  for (const int busy : {0, 100}) {
    Offer offer = packed_node();
    offer.slots_per_gpu = 1;
    offer.packs_gpus = false;
    Rig rig({offer}, numbered_jobs(6));
    for (AttemptId attempt = 0; attempt < 6; ++attempt) {
      rig.collect(attempt, 1);
      rig.test(attempt, 0, Outcome::passed, 10);
      rig.tell(attempt, msg::Finished{.attempt = attempt,
                                      .usage = {.peak_device_bytes = 6 * gib, .busy_percent = busy}});
    }
    EXPECT_EQ(sharing_gain(rig.run), busy == 0 ? std::optional(Seconds(30)) : std::nullopt);
  }
}

}  // namespace
}  // namespace coord::schedule
