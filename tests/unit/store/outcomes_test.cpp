#include "coordinator/store/history/outcomes.hpp"

#include "coordinator/store/history/findings.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

class DatedHistory : public ::testing::Test {
 protected:
  /// The nights count from 2026-01-01. A letter stands for passed, failed, flaky ("r") or skipped.
  RunRecord night(int number, char verdict, NodeId node = 0, const std::string& arch = "gfx942") const {
    const std::map<char, std::vector<Result>> tries{
        {'p', {passed(1)}}, {'f', {failed(1)}}, {'r', {failed(1), passed(1)}}, {'s', {skipped_result("no")}}};
    RunRecord run = record_of(events_of(job_of("a.py"), {{"x", tries.at(verdict), node}}, arch));
    run.started.unix_time = Seconds(1'767'225'600 + 86'400.0 * number);
    run.started.commit = fmt::format("c{}", number);
    if (quarantined) {
      run.plan.skips = {{.quarantine = "x"}};
      for (Try& one : run.jobs[0].cases[0].tries) one.quarantine = 0;
    }
    return run;
  }

  void record(std::string_view verdicts, NodeId node = 0, const std::string& arch = "gfx942") {
    for (const char verdict : verdicts) history.record(night(nights++, verdict, node, arch));
  }

  TestPast past(const std::string& arch = "gfx942") const {
    return history.recall(night(nights, 'f', 0, arch)).at(0).tests.at(0);
  }
  QuarantineAdvice advice() const { return findings_in(history, 10).quarantine; }

  TempFolder folder;
  History history{folder.path()};
  int nights = 0;
  bool quarantined = false;
};

TEST_F(DatedHistory, SaysSinceWhenATestFailsAndWhere) {
  record("ppf");
  record("sff", 1);
  EXPECT_EQ(describe_past(past()),
            "failing since 2026-01-03 (commit c2), 3 runs in a row; last passed: 2026-01-02 (commit c1); "
            "failed in 3 of 5 runs");
  EXPECT_EQ(describe_failure_places(past()), "node-1 (2), node-0 (1); gfx942 (3 of 5 runs)");
}

TEST_F(DatedHistory, AFailureOnAnotherArchitectureIsNotThisOnes) {
  record("ff", 0, "sm_90");
  EXPECT_TRUE(past().failing_since);
  record("p");
  EXPECT_FALSE(past().failing_since);
  EXPECT_TRUE(past("sm_90").failing_since);
}

TEST_F(DatedHistory, AFixIsNoFlakeAndAFlakeIsNotHeldAgainstATestForEver) {
  record("pfpfffffp");
  EXPECT_FALSE(past().flaky_since);
  record("r");
  EXPECT_EQ(past().flaky_since.value_or(PastRun{}).commit, "c9");
  record(std::string(32, 'p'));
  EXPECT_FALSE(past().flaky_since);
}

TEST_F(DatedHistory, RunsCountOnceInWhateverOrderTheyAreRecorded) {
  const RunRecord early = night(0, 'p');
  history.record(night(1, 'f'));
  history.record(early);
  history.record(night(2, 'f'));
  history.record(early);
  EXPECT_EQ(past().tally.runs, 3);
  EXPECT_EQ(past().failing_runs, 2);
}

TEST_F(DatedHistory, ImportedTimesLeaveOutcomesAlone) {
  record("pf");
  history.import_timings({.files = {{.key = {.file = "a.py", .arch = "gfx942"}, .seconds = Seconds(9)}}});
  EXPECT_EQ(past().failing_since.value_or(PastRun{}).commit, "c1");
}

TEST_F(DatedHistory, AdvisesToQuarantineWhatFlakesButNotWhatIsBroken) {
  record("pr");
  EXPECT_THAT(advice().add, IsEmpty());
  record("pr");
  EXPECT_THAT(advice_as_text(advice()), HasSubstr(R"toml([[quarantine]]
tests = ["a.py::x"]
reason = "flaky in 2 of 3 runs since 2026-01-02 (commit c1)"
)toml"));
  record("fff");
  EXPECT_THAT(advice().add, IsEmpty());
}

TEST_F(DatedHistory, AdvisesToRemoveAnEntryOnlyAfterEnoughPasses) {
  quarantined = true;
  record("rr" + std::string(31, 'p') + "s");
  EXPECT_EQ(advice_as_text(advice()), "");
  record("p");
  EXPECT_THAT(advice_as_text(advice()), HasSubstr("x  (passed in its last 32 runs)"));
}

TEST(Outcomes, ARareFlakeNeedsMorePassesToBeTrusted) {
  EXPECT_EQ(passes_to_trust(
                {{Verdict::flaky, 1}, {Verdict::passed, 30}, {Verdict::flaky, 1}, {Verdict::passed, 5}}),
            90);
}

TEST(Outcomes, AResumedRunReplacesItsOwnVerdict) {
  Outcomes outcomes;
  outcomes.add(Verdict::failed, 5, {"node"});
  outcomes.add(Verdict::flaky, 5, {"node"});
  ASSERT_EQ(outcomes.streaks().size(), 1U);
  EXPECT_EQ(outcomes.streaks().front().verdict, Verdict::flaky);
}

TEST(Outcomes, StayBounded) {
  Outcomes outcomes;
  for (RunTime run = 1; run <= 300; ++run)
    outcomes.add(run % 2 == 0 ? Verdict::failed : Verdict::passed, run);
  EXPECT_EQ(outcomes.streaks().size(), Outcomes::most_streaks);
  EXPECT_EQ(outcomes.streaks().back().last, 300U);
}

}  // namespace
}  // namespace coord::store::testing
