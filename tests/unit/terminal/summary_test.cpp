#include <gmock/gmock.h>

#include "tests/unit/terminal/scene.hpp"

namespace coord::terminal::test {

using testing::HasSubstr;
using testing::Not;

TEST(Summary, CountsGpuHoursFromTheGrantAndASharedGpuOnce) {
  using std::chrono::hours;
  Scene scene;
  scene.now = hours(2);
  scene.play(event::NodeJoined{
      .at = scene.now, .offer = {.devices = std::vector<Device>(2)}, .held_since = hours(1)});
  scene.plan({"a.py", "b.py"});
  scene.start(0);
  scene.now = hours(3);
  scene.start(1);
  scene.now = hours(4);
  scene.end(0);
  scene.now = hours(5);
  scene.end(1);
  scene.play(event::NodeLeft{0, scene.now});
  scene.now = hours(9);
  EXPECT_THAT(scene.summary(), HasSubstr("GPU-hours: 8.00 held, 3.00 used.\n"));
}

TEST(Summary, OfAGreenRunIsShort) {
  Scene scene = started();
  scene.test(0, "test_a");
  scene.now = Seconds(2);
  scene.end(0, {.startup = Seconds(0.5)});
  EXPECT_EQ(scene.summary(), snapshot(R"(

GPUs were 50% busy. Start-up took 0.50s of their 2.00s (25%).

 PASSED  1 passed in 2.00s
 Report  out/report.html
  JUnit  out/junit.xml
)"));
}

TEST(Summary, OfARedRunTellsTestsFromMachines) {
  Scene scene;
  scene.join("node-1");
  scene.join("node-2");
  scene.plan({"a.py", "b.py@nccl", "c.py"});
  scene.start(0);
  scene.start(1, 1, 1);
  scene.test(0, "test_sum", {failure("assert 1 == 2")});
  scene.test(0, "test_flaky", {failure("'x'", "KeyError"), Result{}});
  scene.test(0, "test_skip", {skipped_result("slow")});
  scene.now = Seconds(30);
  scene.end(0, {.startup = Seconds(9)});
  for (int i = 0; i < 500; ++i)
    scene.test(1, fmt::format("test_{}", i),
               {failure(fmt::format("bad access at 0x7f{:x}", i), "RuntimeError")});
  scene.now = Seconds(60);
  scene.end(1);
  scene.play(event::Fault{.node = "node-2", .text = "was silent for 30s"});
  scene.play(event::Warning{.text = "a skip matches nothing"});

  event::PastRecalled recalled{.job = 1};
  for (TestIndex i = 1; i < 500; ++i)
    recalled.tests[i] = {.tally = {.runs = 2, .failed = 1}, .failing_since = PastRun{Seconds(0)}};
  scene.play(recalled);
  EXPECT_EQ(scene.summary({.stop = event::Stop::incomplete, .reason = "the time limit passed"}), snapshot(R"(

Slowest files
   1m00s  b.py@nccl
   30.0s  a.py

GPUs were 38% busy. Start-up took 9.00s of their 1m30s (10%).

Flaky
  a.py::test_flaky  (try 2 passed, after a failure on node-1, GPU 0: KeyError: 'x')

New failures
  RuntimeError: bad access at 0x7f0  (1 test)
    coord repro b.py::test_0@nccl
  AssertionError: assert 1 == 2  (1 test)
    coord repro a.py::test_sum

Already failing
  RuntimeError: bad access at 0x7f1  (499 tests)
    coord repro b.py::test_1@nccl
      failing since 1970-01-01; failed in 1 of 2 runs
    coord repro b.py::test_2@nccl
      failing since 1970-01-01; failed in 1 of 2 runs
    ... and 497 more

Not run
  not run: the time limit passed  (1 test)
    c.py

Infrastructure faults
  node-2: was silent for 30s

Against the history: 2 new, 499 already failing
Stopped: the time limit passed
 FAILED  1 passed (1 flaky), 501 failed, 1 not run, 1 skipped in 1m00s on 2 nodes, with 1 warning
 Report  out/report.html
  JUnit  out/junit.xml
)"));
}

TEST(Summary, NeverCallsAnUnfinishedOrEmptyRunPassed) {
  EXPECT_THAT(started().summary({.stop = event::Stop::interrupted, .reason = "SIGINT"}),
              HasSubstr("STOPPED  0 passed, 1 not run"));
  EXPECT_THAT(started().summary({.stop = event::Stop::incomplete}), HasSubstr("INCOMPLETE  0 passed"));
  EXPECT_THAT(Scene().summary(), HasSubstr("EMPTY  no test was selected"));
}

TEST(Summary, CallsNothingNewWithoutAnythingToCompareWith) {
  Scene scene = started();
  Result result = failure("'x'", "KeyError");
  result.text = "E   KeyError: 'x'\n\nhelpers.py:12: KeyError";
  scene.test(0, "test_a", {result});
  scene.play(event::PastRecalled{.tests = {{0, {}}}});
  EXPECT_THAT(scene.summary(),
              testing::AllOf(HasSubstr("Failures by cause\n  KeyError: 'x'  (at helpers.py:12; 1 test)"),
                             Not(HasSubstr("Against"))));
}

/// Each of two GPUs runs `files` files, and all on the second fail. Returns the summary.
std::string with_failing_gpu(JobId files, const Result& retried_on_first) {
  Scene scene;
  scene.join("node-1");
  Strings labels;
  for (JobId job = 0; job < 2 * files; ++job) labels.push_back(fmt::format("{}.py", job));
  scene.plan(labels);
  for (JobId job = 0; job < 2 * files; ++job) {
    const bool fails = job % 2 == 1;
    scene.test(scene.start(job, 0, fails ? 1 : 0), "test_a", {fails ? failure("ECC", "OSError") : Result{}});
    if (fails && !retried_on_first.message.empty())
      scene.play(event::TestEnded{.job = job, .attempt = scene.start(job), .result = retried_on_first});
  }
  return scene.summary();
}

TEST(Summary, NamesAGpuOnlyIfChanceDoesNotExplainItsFailures) {
  const std::string sick = with_failing_gpu(8, {});
  EXPECT_THAT(sick, HasSubstr("OSError: ECC  (8 tests in 8 files, all on node-1, GPU 1)"));
  EXPECT_THAT(sick,
              HasSubstr("Suspect machines\n"
                        "  node-1, GPU 1: tests failed in 8 of its 8 files, and in 0 of 8 elsewhere\n"));
  EXPECT_THAT(with_failing_gpu(3, {}), Not(HasSubstr("node-1")));
  EXPECT_THAT(with_failing_gpu(8, failure("ECC", "OSError")), Not(HasSubstr("node-1")));
}

}  // namespace coord::terminal::test
