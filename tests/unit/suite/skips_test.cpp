#include "coordinator/suite/skips/skips.hpp"

#include "coordinator/suite/skips/skip_rule.hpp"
#include "tests/unit/suite/scratch_suite.hpp"

namespace coord::suite {
namespace {

class Skips : public ScratchSuite {
 protected:
  static Applied applied_on(const Plan& plan, std::size_t job, const std::string& arch) {
    const std::vector<Device> devices{
        {.vendor = arch.starts_with("gfx") ? Vendor::amd : Vendor::nvidia, .arch = arch}};
    return apply_skips(plan, plan.jobs.at(job), {Facts{.os = "linux"}, devices, devices.data()});
  }

  static Strings described(const Applied& applied) {
    Strings texts;
    for (const SkipFilter& skip : applied.selection.skips) texts.push_back(describe_filter(skip.filter));
    return texts;
  }
};

TEST_F(Skips, AreJudgedWhereTheJobRuns) {
  configure({"a.py", "b.py"}, R"([[skip]]
    files = "a"
    when = { arch = "gfx94*" }
    reason = "hangs"
    [[skip]]
    tests = ["b.py::test_x", "test_y"]
    when = { vendor = "nvidia" })");
  const Plan planned = plan();
  EXPECT_EQ(applied_on(planned, 0, "gfx942").skip_file, "hangs");
  EXPECT_EQ(applied_on(planned, 0, "sm_90").skip_file, std::nullopt);
  EXPECT_THAT(described(applied_on(planned, 0, "sm_90")), ElementsAre("test_y"));
  EXPECT_THAT(described(applied_on(planned, 1, "sm_90")), ElementsAre("b.py::test_x", "test_y"));
  EXPECT_THAT(described(applied_on(planned, 1, "gfx942")), IsEmpty());
}

TEST_F(Skips, TellASlashInAGoogleTestNameFromOneInAPath) {
  configure({"bin/a.py", "bin/b.py"}, "[[skip]]\ntests = ['Sizes/Sort.Keys/1', 'bin/b*::Scan']");
  const Plan planned = plan();
  EXPECT_THAT(described(applied_on(planned, 0, "")), ElementsAre("Sizes/Sort.Keys/1"));
  EXPECT_THAT(described(applied_on(planned, 1, "")), ElementsAre("Sizes/Sort.Keys/1", "bin/b*::Scan"));
}

TEST_F(Skips, SeeTheVariablesOfAVariant) {
  configure({"a.py"},
            "variants = [{ name = 'x', env = { B = 'x' } }, { name = 'y' }]\n[[skip]]\nfiles = "
            "'a'\nwhen.env.B = true");
  EXPECT_TRUE(applied_on(plan(), 0, "").skip_file);
  EXPECT_FALSE(applied_on(plan(), 1, "").skip_file);
}

TEST_F(Skips, OfOneNameCanBeInvertedOrIgnored) {
  configure({"a.py", "b.py"}, "[[skip]]\nname = 'slow'\ntests = 'a.py::s'\n[[skip]]\ntests = 'broken'");
  const Plan inverted = plan({{"only-skipped", {"slow"}}});
  ASSERT_EQ(inverted.jobs.size(), 1U);
  EXPECT_THAT(applied_on(inverted, 0, "").selection.any_of.value().at(0).patterns, ElementsAre("a.py::s"));
  EXPECT_THAT(described(applied_on(inverted, 0, "")), ElementsAre("broken"));
  EXPECT_THAT(described(applied_on(plan({{"no-skips", {"slow"}}}), 0, "")), ElementsAre("broken"));
  EXPECT_THAT(plan({{"no-skips", {""}}}).skips, IsEmpty());
  EXPECT_THAT(refusal({{"no-skips", {"slo"}}}), HasSubstr("Did you mean 'slow'?"));
  EXPECT_THAT(refusal({{"no-skips", {""}}, {"only-skipped", {""}}}), HasSubstr("opposites"));
}

TEST_F(Skips, ADisabledListHoldsOnItsPlatforms) {
  write(
      "off.json",
      R"json({"t_all (__main__.T)": ["1", "issues/1", []], "t_amd (__main__.T)": ["issues/2", ["mac", "ROCm"]],
    "t_mac (__main__.T)": ["3", "", ["mac"]], "t_odd (__main__.T)": ["4", "", ["asan"]]})json");
  configure({"a.py"}, "[[skip]]\nfrom = 'off.json'\nreason = 'off'\nplatforms.rocm = { vendor = 'amd' }");
  const Plan planned = plan();
  EXPECT_THAT(described(applied_on(planned, 0, "gfx942")),
              ElementsAre("t_all (__main__.T)", "t_amd (__main__.T)"));
  EXPECT_THAT(described(applied_on(planned, 0, "sm_90")), ElementsAre("t_all (__main__.T)"));
  EXPECT_EQ(planned.skips.at(1).reason, "off (issues/2)");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("nothing is skipped for asan")));
}

TEST_F(Skips, ThatMatchNothingGiveOneLineForEachList) {
  write("list.txt", "a.py::t1\r\n# gone\r\n\r\n a.py::t2[* #1]  # why\r\na.py::t3\r\ngone.py::t");
  configure({"a.py"}, "[[skip]]\nfrom = 'list.txt'");
  const Plan planned = plan();
  EXPECT_THAT(warnings, ElementsAre("list.txt: 1 skip matched no file: gone.py::t"));
  EXPECT_THAT(planned.skips.at(1).filter->ids, ElementsAre("a.py::t2[* #1]"));
  SkipTally tally;
  EXPECT_THAT(tally.warnings(planned), IsEmpty());
  tally.record(applied_on(planned, 0, "").selection, {1});
  EXPECT_THAT(tally.warnings(planned),
              ElementsAre("list.txt: 2 skips matched no test of this run: a.py::t1, a.py::t3"));
}

TEST(SkipList, OfAnotherShapeIsRefused) {
  for (const std::string& text : Strings{"", "{", "[1]", "3", R"({"a": {"b": 1}})", R"({"a": [[1]]})",
                                         "[1e999]", std::string(100'000, '[')}) {
    EXPECT_THROW(parse_skip_list(text, "list.json"), Error) << text.substr(0, 20);
  }
  EXPECT_THROW(parse_skip_list("caf\xE9", "list.txt"), Error);
}

}  // namespace
}  // namespace coord::suite
