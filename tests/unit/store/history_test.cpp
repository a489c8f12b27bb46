#include "coordinator/store/history/history.hpp"

#include <thread>

#include "coordinator/store/history/estimator.hpp"
#include "coordinator/store/history/findings.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

class HistoryTest : public ::testing::Test {
 protected:
  void run(const std::vector<Ran>& tests) { history.record(record_of(events_of(whole, tests))); }
  void run_narrowed(const std::vector<Ran>& tests) {
    history.record(record_of(events_of(narrowed(), tests)));
  }

  Job narrowed() const {
    Job job = whole;
    job.launch.selection.all_of = {{.k = "some"}};
    return job;
  }

  Estimate estimate(const Job& job, const std::string& arch = "gfx942") const {
    return history.estimates({.jobs = {job}}, arch).at(0);
  }
  double work() const { return estimate(whole).work.count(); }

  Strings failures() const {
    Strings ids;
    for (const FailedTest& test : history.last_failures()) ids.push_back(test.id);
    return ids;
  }

  TempFolder folder;
  fs::path database = folder.path() / "history.db";
  History history{folder.path()};
  Job whole = job_of("a.py");
};

TEST_F(HistoryTest, ReadingCreatesNothing) {
  EXPECT_FALSE(estimate(whole).known);
  EXPECT_THAT(failures(), IsEmpty());
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(HistoryTest, APieceStandsForItsShareOfTheFile) {
  Job piece = whole;
  piece.launch.selection.piece = {.share = Piece::scale / 4};
  run({{"x", {passed(2)}}, {"y", {passed(6)}}});
  EXPECT_EQ(estimate(piece).work, Seconds(2));
  history.record(record_of(events_of(piece, {{"x", {passed(3)}}})));
  EXPECT_EQ(work(), 12);
  EXPECT_TRUE(estimate(whole).tests.contains("a.py::y"));
}

TEST_F(HistoryTest, RecentRunsWeighMore) {
  for (const double seconds : {8, 8, 8, 8, 16, 16}) run({{"x", {passed(seconds)}}});
  EXPECT_EQ(work(), 14);
  EXPECT_TRUE(estimate(whole).known);
  EXPECT_EQ(estimate(whole).tests.at("a.py::x"), Seconds(14));
}

TEST_F(HistoryTest, AccidentsDoNotPoisonAnEstimate) {
  run({{"x", {passed(2)}}, {"y", {passed(2)}}, {"z", {passed(2)}}});
  run({{"x", {ended_by(error_type::timeout, 900)}},
       {"y", {ended_by(error_type::crash, 0)}},
       {"z", {failed(0)}},
       {"new", {ended_by(error_type::timeout, 900)}}});
  EXPECT_EQ(work(), 8);
}

TEST_F(HistoryTest, APartialRunDoesNotShrinkAFile) {
  run({{"x", {passed(1)}}, {"y", {passed(99)}}});
  for (int round = 0; round < 5; ++round) run_narrowed({{"x", {passed(1)}}});
  run({{"x", {passed(1)}}, {"y", {}}});
  EXPECT_EQ(work(), 100);
  EXPECT_TRUE(estimate(whole).known);
  EXPECT_FALSE(estimate(narrowed()).known);
}

TEST_F(HistoryTest, APartialRunDoesNotShrinkAnImportedFile) {
  history.import_timings({.files = {{.key = {.file = "a"}, .seconds = Seconds(100)}}});
  run_narrowed({{"x", {passed(1)}}});
  run_narrowed({{"x", {passed(1)}}});
  EXPECT_EQ(work(), 100);
  run({{"x", {passed(1)}}, {"y", {passed(9)}}});
  EXPECT_EQ(work(), 10);
}

TEST_F(HistoryTest, ASelectionThatIsAlwaysMadeIsTheNorm) {
  run_narrowed({{"x", {passed(1)}}, {"gone", {passed(9)}}});
  run_narrowed({{"x", {passed(1)}}});
  EXPECT_TRUE(estimate(narrowed()).known);
  EXPECT_EQ(estimate(narrowed()).work, Seconds(1));
  EXPECT_FALSE(estimate(whole).known);
}

TEST_F(HistoryTest, DeletedTestsAgeOut) {
  for (int round = 0; round < 10; ++round) run({{fmt::format("only_in_{}", round), {passed(1)}}});
  EXPECT_EQ(work(), 1);
  std::size_t stored = 0;
  history.for_each_job([&](const JobKey& /*key*/, const JobHistory& job) { stored += job.tests.size(); });
  EXPECT_EQ(stored, 3U);
}

TEST_F(HistoryTest, KeepsArchitecturesAndVariantsApart) {
  run({{"x", {passed(1)}}});
  EXPECT_EQ(estimate(whole, "sm_90").work, Seconds(1));
  history.record(record_of(events_of(whole, {{"x", {passed(5)}}}, "sm_90")));
  history.record(record_of(events_of(job_of("a.py", "slow"), {{"x", {passed(9)}}})));
  EXPECT_EQ(work(), 1);
  EXPECT_EQ(estimate(whole, "sm_90").work, Seconds(5));
  EXPECT_EQ(estimate(job_of("a.py", "slow")).work, Seconds(9));
}

TEST_F(HistoryTest, APreferredFileWinsButKeepsTheLearnedStartup) {
  const Usage usage{.startup = Seconds(3), .peak_device_bytes = 512};
  history.record(record_of(events_of(whole, {{"x", {passed(1)}}}, "gfx942", usage)));
  const Timings preferred{.files = {{.key = {.file = "a"}, .seconds = Seconds(50)}}};
  const Estimate found = history.estimates({.jobs = {whole}}, "gfx942", &preferred).at(0);
  EXPECT_EQ(found.work, Seconds(50));
  EXPECT_EQ(found.startup, Seconds(3));
  EXPECT_EQ(history.timings().files.at(0).peak_device_bytes, 512U);
}

TEST_F(HistoryTest, LearnsThatOneNodeIsTwiceAsFast) {
  for (NodeId round = 0; round < 12; ++round) {
    const NodeId node = round % 2;
    run({{"x", {passed(10.0 * (1 + node))}, node}, {"y", {passed(10.0 * (2 - node))}, 1 - node}});
  }
  const History reopened(folder.path());
  EXPECT_THAT(reopened.node_speed("node-0") / reopened.node_speed("node-1"), DoubleNear(2, 0.1));
  EXPECT_EQ(reopened.node_speed("stranger"), 1);
}

TEST_F(HistoryTest, ASlowerSuiteIsNotASlowerNode) {
  for (const double seconds : {10, 40}) run({{"x", {passed(seconds)}, 0}, {"y", {passed(seconds)}, 1}});
  EXPECT_DOUBLE_EQ(history.node_speed("node-0"), 1);
}

TEST_F(HistoryTest, AFailureStandsUntilItsTestPassesOrGoes) {
  run({{"a", {failed(1)}}, {"b", {failed(1)}}, {"c", {failed(1)}}, {"flaky", {failed(1), passed(1)}}});
  EXPECT_THAT(failures(), ElementsAre("a.py::a", "a.py::b", "a.py::c"));
  run_narrowed({{"a", {passed(1)}}});
  EXPECT_THAT(failures(), ElementsAre("a.py::b", "a.py::c"));
  run({{"a", {}}, {"b", {}}});
  EXPECT_THAT(failures(), ElementsAre("a.py::b"));
}

TEST_F(HistoryTest, RecordingARunAgainAddsNothing) {
  run({{"x", {passed(2)}}});
  const RunRecord second = record_of(events_of(whole, {{"x", {passed(4)}}}));
  history.record(second);
  history.record(second);
  EXPECT_EQ(work(), 3);
}

TEST_F(HistoryTest, FindsTheSlowTheFlakyAndTheNewlySlow) {
  for (int round = 0; round < 4; ++round) {
    run({{"slow", {passed(50)}},
         {"slowed", {passed(round < 3 ? 1 : 5)}},
         {"retried", round == 0 ? std::vector{failed(1), passed(1)} : std::vector{passed(1)}},
         {"flips", {round % 2 == 0 ? failed(1) : passed(1)}},
         {"fixed", {round < 2 ? failed(1) : passed(1)}}});
  }
  const auto ids = [](const std::vector<TestFinding>& found) {
    Strings names;
    for (const TestFinding& finding : found) names.push_back(finding.test.id);
    return names;
  };
  EXPECT_THAT(ids(findings_in(history, 2).slowest), ElementsAre("a.py::slow", "a.py::slowed"));
  EXPECT_THAT(ids(findings_in(history, 9).flakiest), ElementsAre("a.py::flips", "a.py::retried"));
  const std::string today = format_utc(findings_in(history, 1)
                                           .flakiest.at(0)
                                           .past.flaky_since.value_or(PastRun{})
                                           .unix_time.value_or(Seconds{}),
                                       "%Y-%m-%d");
  EXPECT_EQ(replace_all(findings_as_tables(findings_in(history, 1)), today, "TODAY"), R"(Slowest files
       time   start-up      tests   GPU peak  file
      56.0s          -          5          -  a.py on gfx942

Slowest tests
       time  test
      50.0s  a.py::slow on gfx942

Flakiest tests
     flakes       runs  test
          2          4  a.py::flips on gfx942
                          flaky since TODAY; failed in 2 of 4 runs; on node-0 (2)

Newly slow tests
     latest      usual  test
      5.00s      1.00s  a.py::slowed on gfx942

Failing tests: none

To quarantine the tests that keep flaking, add to coord.toml:

[[quarantine]]
tests = ["a.py::flips"]
reason = "flaky in 2 of 4 runs since TODAY"
)");
}

TEST_F(HistoryTest, WritersWaitForEachOther) {
  std::vector<RunRecord> runs;
  runs.reserve(4);
  for (const char* file : {"a.py", "b.py", "c.py", "d.py"})
    runs.push_back(record_of(events_of(job_of(file), {{"x", {passed(1)}}})));
  std::vector<std::jthread> writers;
  writers.reserve(runs.size());
  for (const RunRecord& one : runs) writers.emplace_back([&] { History(folder.path()).record(one); });
  writers.clear();
  EXPECT_EQ(history.timings().files.size(), 4U);
}

TEST_F(HistoryTest, ADamagedOrNewerFileIsNamedAndLeftAlone) {
  run({{"x", {passed(1)}}});
  const std::string good = read_file(database);
  std::string newer = good;
  newer.at(63) = 3;  // The last byte of SQLite's user version.
  const std::vector<std::pair<std::string, std::string>> faults{
      {newer, "history.db has format 3"},
      {std::string(4096, 'x'), "history.db is damaged"},
      {good.substr(0, good.size() / 2), "history.db is damaged"},
      {replace_all(good, "expected", "unwanted"), "tests are incomplete"}};
  for (const auto& [bytes, message] : faults) {
    write_file(database, bytes);
    EXPECT_THAT(error_of([&] { History(folder.path()).timings(); }), HasSubstr(message));
    EXPECT_EQ(read_file(database), bytes);
  }
}

TEST(Estimates, TestsThatARuleSetsApartAddNoWorkToTheirFile) {
  const Job file{.launch = {.file = "a.py"}, .file_bytes = 100'000};
  Job part = file;
  part.part = 1;
  const auto work_of = [](const Plan& plan) {
    Seconds work{};
    for (const Estimate& estimate : Estimator(plan, "").finish()) work += estimate.work;
    return work.count();
  };
  EXPECT_DOUBLE_EQ(work_of({.jobs = {file, part}}), work_of({.jobs = {file}}));
}

}  // namespace
}  // namespace coord::store::testing
