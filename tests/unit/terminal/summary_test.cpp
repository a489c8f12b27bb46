#include <gmock/gmock.h>

#include "tests/unit/terminal/scene.hpp"

namespace coord::terminal::test {

using testing::HasSubstr;
using testing::Not;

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

  std::set<std::string> previous;
  for (int i = 1; i < 500; ++i) previous.insert(fmt::format("b.py::test_{}@nccl", i));
  EXPECT_EQ(scene.summary(previous, {.stop = event::Stop::incomplete, .reason = "the time limit passed"}),
            snapshot(R"(

Slowest files
   1m00s  b.py@nccl
   30.0s  a.py

GPUs were 38% busy. Start-up took 9.00s of their 1m30s (10%).

Flaky
  a.py::test_flaky  (try 2 passed, after KeyError: 'x')

Failures by cause
  RuntimeError: bad access at 0x7f0  (500 tests, all on node-2, GPU 1)
    coord repro b.py::test_0@nccl
    coord repro b.py::test_1@nccl
    coord repro b.py::test_2@nccl
    coord repro b.py::test_3@nccl
    coord repro b.py::test_4@nccl
    coord repro b.py::test_5@nccl
    coord repro b.py::test_6@nccl
    coord repro b.py::test_7@nccl
    coord repro b.py::test_8@nccl
    coord repro b.py::test_9@nccl
    ... and 490 more
  AssertionError: assert 1 == 2  (1 test on node-1, GPU 0)
    coord repro a.py::test_sum

Newly failing since the last run
  a.py::test_sum
  b.py::test_0@nccl

Not run
  not run: the time limit passed  (1 test)
    c.py

Infrastructure faults
  node-2: was silent for 30s

Stopped: the time limit passed
 FAILED  1 passed (1 flaky), 501 failed, 1 not run, 1 skipped in 1m00s on 2 nodes, with 1 warning
 Report  out/report.html
  JUnit  out/junit.xml
)"));
}

TEST(Summary, AdvisesToPreloadWhatASlotImportsAgainAndAgain) {
  Scene scene;
  scene.run.started.setup.defaults.preload = {"numpy"};
  scene.join("node-1");
  scene.plan({"a.py", "b.py", "c.py"});
  for (JobId job = 0; job < 3; ++job) {
    Usage usage{.startup = Seconds(5), .imports = {{"torch", Seconds(2)}, {"yaml", Seconds(0.1)}}};
    if (job == 0) usage.imports["jax"] = Seconds(2.5);
    const AttemptId attempt = scene.start(job);
    scene.test(attempt, "test_a");
    scene.now += Seconds(10);
    scene.end(attempt, usage);
  }
  EXPECT_THAT(scene.summary(),
              HasSubstr("To save about 4.00s of that, put this under [suite] in coord.toml:\n"
                        "  preload = [\"numpy\", \"torch\"]\n"));
}

TEST(Summary, NeverCallsAnUnfinishedOrEmptyRunPassed) {
  EXPECT_THAT(started().summary({}, {.stop = event::Stop::interrupted, .reason = "SIGINT"}),
              HasSubstr("STOPPED  0 passed, 1 not run"));
  EXPECT_THAT(started().summary({}, {.stop = event::Stop::incomplete}), HasSubstr("INCOMPLETE  0 passed"));
  EXPECT_THAT(Scene().summary(), HasSubstr("EMPTY  no test was selected"));
}

TEST(Summary, SaysWhatIsNewOnlyIfThereWasARunBefore) {
  const auto summary_after = [](const PreviousFailures& previous) {
    Scene scene = started();
    scene.test(0, "test_a", {failure("no")});
    return scene.summary(previous);
  };
  EXPECT_THAT(summary_after(std::nullopt), Not(HasSubstr("last run")));
  EXPECT_THAT(summary_after(std::set<std::string>{"a.py::test_a"}),
              HasSubstr("also failed when they last ran"));
}

TEST(Causes, DifferByWhatMattersOnly) {
  EXPECT_EQ(cause_key("OSError: port 29500 is busy"), cause_key("OSError: port 41871 is busy"));
  EXPECT_EQ(cause_key("tried to allocate 20.00 MiB"), cause_key("tried to allocate 512.50 MiB"));
  EXPECT_NE(cause_key("exited with status 1"), cause_key("exited with status 3"));
  EXPECT_NE(cause_key("assert 1000 == 2000"), cause_key("assert 3000 == 4000"));
}

TEST(Causes, OfAFailedImportAreItsException) {
  Result result = error_result(error_type::collection, "collection failure");
  result.text = "a.py:1: in <module>\n    import jax\nE   ModuleNotFoundError: No module named 'jax'";
  EXPECT_EQ(headline_of(result), "collection: ModuleNotFoundError: No module named 'jax'");
}

TEST(Summary, ANodeIsNamedOnlyIfNoTryFailedOnAnother) {
  Scene scene = started();
  scene.join("node-2");
  const AttemptId retry = scene.start(0, 1);
  for (const char* name : {"one", "two"}) {
    const TestIndex test = scene.begin(0, name);
    scene.play(
        event::TestEnded{.test = test, .attempt = 0, .result = failure("no weights"), .will_rerun = true});
    scene.play(event::TestEnded{.test = test, .attempt = retry, .result = failure("no weights")});
  }
  EXPECT_TRUE(contains(scene.summary(), "(2 tests on 2 nodes)"));
}

}  // namespace coord::terminal::test
