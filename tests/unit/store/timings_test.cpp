#include "coordinator/store/timings/timings.hpp"

#include "coordinator/store/history/history.hpp"
#include "tests/unit/store/runs.hpp"

namespace coord::store::testing {
namespace {

Timings timings_in(std::string_view text, const std::optional<std::string>& table = std::nullopt) {
  const TempFolder folder;
  write_file(folder.path() / "times", text);
  return read_timings(folder.path() / "times", table);
}

/// "file=seconds" or "file@variant=seconds" for each.
std::string summary_of(const Timings& timings) {
  Strings parts;
  for (const FileTiming& file : timings.files)
    parts.push_back(
        fmt::format("{}={}", job_of(file.key.file, file.key.variant).label(), file.seconds.count()));
  return join(parts, " ");
}

TEST(Timings, ChoosesATableAsPyTorchDoes) {
  constexpr auto text = R"json({"default": {"default": {"a": 1}, "slow": {"a": 2}},
                                "rocm / test (x)": {"default": {"a": 3}, "": {"a": 4}}, "empty": {}})json";
  for (const auto& [table, summary, warnings] : {std::tuple{"rocm / test (x)/default", "a=3", 0U},
                                                 {"rocm / test (x)", "a=3", 0U},
                                                 {"rocm / test (x)/", "a=4", 0U},
                                                 {"rocm / test (x)/slow", "a=2", 1U},
                                                 {"other/other", "a=1", 1U}}) {
    const Timings timings = timings_in(text, table);
    EXPECT_EQ(summary_of(timings), summary) << table;
    EXPECT_EQ(timings.warnings.size(), warnings) << table;
  }
  EXPECT_THAT(timings_in(text).warnings, ElementsAre(HasSubstr("using 'default/default' of its 4 tables")));
}

TEST(Timings, ReadsEveryShape) {
  EXPECT_EQ(summary_of(timings_in(R"({"a": 1, "d/b": 0})", "any/table")), "a=1 d/b=0");
  EXPECT_EQ(summary_of(timings_in(R"({"default": {"a": 1}, "slow": {"a": 2}})", "env/slow")), "a=2");
  EXPECT_EQ(summary_of(timings_in(R"({"env": {"config": {"a": {"One": 1, "Two": 2.5}}}})")), "a=3.5");
  EXPECT_EQ(summary_of(timings_in("\xEF\xBB\xBF{\r\n\"é x.py::T::t[a::b/c]\": 1,\r\n\"é x.py::u\": 2}\r\n")),
            "é x.py=3");
  EXPECT_THAT(timings_in(R"json({"test_a (__main__.A)": 61})json").warnings,
              ElementsAre(HasSubstr("without their files")));
}

TEST(Timings, ReadsTheJunitOfPytestAndOfCoord) {
  const Timings timings = timings_in(R"(<testsuites>
    <testsuite name="pytest">
      <testcase classname="d.test_a.TestA.TestInner" name="test_x[a@b]" time="1"/>
      <testcase classname="d.test_a" name="test_y" file="d/base.py" time="2"/>
    </testsuite>
    <testsuite name="v1.0/test_b.py@gloo">
      <testcase classname="v1.0.test_b.lower" name="test_z@gloo" time="4"/>
      <testcase classname="v1.0.test_b" name="test_hang@gloo" time="900"><error type="timeout"/></testcase>
    </testsuite>
    <testsuite name="bin/ops_test"><testcase classname="bin.ops_test.Add" name="Works" time="8"/></testsuite>
    <testsuite name="smoke/a.sh"><testcase classname="" name="smoke/a.sh" time="16"/></testsuite>
  </testsuites>)");
  EXPECT_EQ(summary_of(timings), "bin/ops_test=8 d/test_a.py=3 smoke/a.sh=16 v1.0/test_b.py@gloo=4");
  EXPECT_EQ(timings.files.at(1).tests.at(0).id, "d/test_a.py::TestA::TestInner::test_x[a@b]");
  EXPECT_EQ(timings.files.at(3).tests.at(0).id, "v1.0/test_b.py::lower::test_z");
}

TEST(Timings, NamesTheCauseOfARefusal) {
  const std::vector<std::pair<std::string, std::string>> refusals{
      {" \n", "is empty"},
      {"{\n\"a\": 1,", "breaks off at line 2"},
      {"{\n\"a\": 1,\n}", "line 3: not valid JSON"},
      {R"({"a": -1})", "'a' is negative"},
      {R"({"a": NaN})", "NaN is not a finite time"},
      {R"({"a": -Infinity})", "Infinity is not a finite time"},
      {R"({"a": 1e999})", "too large to be a finite time"},
      {R"({"a": 1e300})", "'a' is too long"},
      {R"({"a": "1"})", "'a' must be a number"},
      {"[1]", "must be an object"},
      {R"({"a": 1, "b": {"c": 2}})", "'a', like its neighbours, must be an object"},
      {R"({"x": {"p": {"a": 1}}, "y": {"p": {"a": 2}}})", "ambiguous: it has 2 tables"},
      {R"json({"test_a (__main__.A)": ["1", "address", []]})json", "disabled tests"},
      {R"({"coord_history": 2})", "format 2"},
      {R"({"coord_history": 1, "jobs": [{"seconds": 1}]})", "'file' not found"},
      {std::string(100'000, '['), "nests deeper"}};
  for (const auto& refusal : refusals) {
    EXPECT_THAT(error_of([&] { timings_in(refusal.first); }),
                ::testing::AllOf(HasSubstr("/times"), HasSubstr(refusal.second)));
  }
  EXPECT_THAT(error_of([] { timings_in(R"({"rocm": {"slow": {"a": 1}}})", "rocm/slw"); }),
              HasSubstr("--history-table rocm/slow?"));
}

TEST(Timings, SurviveAnExport) {
  const Timings timings{.files = {{.key = {"a \"é\".py", "gloo", 1, "gfx942"},
                                   .seconds = Seconds(2.5),
                                   .startup = Seconds(1),
                                   .tests = {{"a.py::t[\n\\]", Seconds(2.5)}},
                                   .peak_device_bytes = 7}},
                        .node_speeds = {{"node", 2}}};
  const Timings again = timings_in(export_timings(timings));
  EXPECT_EQ(again.files.at(0).key, timings.files[0].key);
  EXPECT_EQ(again.files.at(0).tests.at(0).id, "a.py::t[\n\\]");
  EXPECT_EQ(export_timings(again), export_timings(timings));
}

TEST(Timings, OfShardsAddUp) {
  EXPECT_EQ(summary_of(combined({timings_in(R"({"a.py::x": 1, "a.py::y": 2, "b.py": 1})"),
                                 timings_in(R"({"a.py::y": 4, "a.py::z": 8, "b.py": 3})")})),
            "a.py=13 b.py=3");
}

TEST(Estimates, MatchNamesWithoutASuffixOrFromAnotherFolder) {
  const Plan plan{.jobs = {job_of("d/test_a.py"), job_of("d/test_b.py")}};
  for (const char* text : {R"({"d/test_a": 5, "d/test_b.py::t": 7})", R"({"test_a": 5, "test_b.py::t": 7})",
                           R"({"top/d/test_a.py": 5, "top/d/test_b.py::t": 7, "other/d/test_a.py": 9})"}) {
    const Timings timings = timings_in(text);
    const std::vector<Estimate> found = estimates(plan, "", &timings);
    EXPECT_TRUE(found[0].known) << text;
    EXPECT_EQ(found[0].work, Seconds(5)) << text;
    EXPECT_EQ(found[1].tests.at("d/test_b.py::t"), Seconds(7)) << text;
  }
}

TEST(Estimates, GuessANewFileFromItsSizeAndNotFromItsNamesake) {
  Plan plan{.jobs = {job_of("test_a.py"), job_of("new/test_a.py")}};
  plan.jobs[0].file_bytes = 1000;
  plan.jobs[1].file_bytes = 3000;
  const Timings timings = timings_in(R"({"test_a": 10})");
  const Estimate guess = estimates(plan, "", &timings)[1];
  EXPECT_FALSE(guess.known);
  EXPECT_DOUBLE_EQ(guess.work.count(), 30);

  const std::vector<Estimate> blind = estimates(plan, "", nullptr);
  EXPECT_LT(blind[0].work, blind[1].work);
}

TEST(Estimates, ShareAFilesTimeAmongItsVariants) {
  const Timings timings = timings_in(R"({"test_a": 10})");
  const Plan plan{.jobs = {job_of("test_a.py", "gloo"), job_of("test_a.py", "nccl")}};
  EXPECT_EQ(estimates(plan, "", &timings)[1].work, Seconds(5));
}

}  // namespace
}  // namespace coord::store::testing
