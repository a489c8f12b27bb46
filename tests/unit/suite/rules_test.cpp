#include "tests/unit/suite/scratch_suite.hpp"

namespace coord::suite {
namespace {

using Rules = ScratchSuite;

TEST_F(Rules, WinOverOptionsButNotOverEnv) {
  configure({"a.py", "b.py"}, R"(timeout = 1
    [[rule]]
    files = "b"
    timeout = 3
    env = { A = "rule", B = "rule" })");
  const auto jobs = plan({{"timeout", {"2"}}, {"env", {"A=x=y"}}}).jobs;
  EXPECT_EQ(jobs.at(0).launch.timeouts.test, Seconds(2));
  EXPECT_EQ(jobs.at(1).launch.timeouts.test, Seconds(3));
  EXPECT_EQ(jobs.at(1).launch.env, (EnvChanges{{"A", "x=y"}, {"B", "rule"}}));
}

TEST_F(Rules, StateNeeds) {
  configure({"a.py", "b.py", "c.py"}, R"([[rule]]
    files = "a"
    gpus = { min = 2, max = 4 }
    exclusive = "node"
    locks = "port"
    [[rule]]
    files = "b"
    gpus = 0
    isolate = "test"
    when = { arch = ["gfx942", "sm_*"] })");
  const auto jobs = plan().jobs;
  EXPECT_EQ(describe_needs(jobs.at(0)), "2-4 GPUs, whole node, lock port");
  EXPECT_EQ(describe_needs(jobs.at(1)), R"(no GPU, a process per test, when arch = ["gfx942", "sm_*"])");
  EXPECT_EQ(describe_needs(jobs.at(2)), "");
}

TEST_F(Rules, MakeAVariantForEachArchitecture) {
  configure({"a.py"}, "variants = [{ name = '' }, { name = 'x', each = 'arch' }]");
  EXPECT_THAT(labels(), ElementsAre("a.py", "a.py@x"));
  inputs.architectures = {"sm_90", "gfx942", "sm_90"};
  EXPECT_THAT(labels(), ElementsAre("a.py", "a.py@x-gfx942", "a.py@x-sm_90"));
  EXPECT_THAT(labels({{"include", {"a@x"}}}), ElementsAre("a.py@x-gfx942", "a.py@x-sm_90"));
  EXPECT_EQ(describe_needs(plan().jobs.at(2)), R"(when arch = "sm_90")");
}

TEST_F(Rules, SetTestsApartSoThatEachHasOneJob) {
  configure({"a.py", "b.py"}, R"([[rule]]
    tests = ["a.py::TestSlow"]
    retries = 1
    [[rule]]
    files = "a"
    m = "serial"
    exclusive = "node"
    [[rule]]
    cold = true)");
  const auto jobs = plan().jobs;
  ASSERT_THAT(labels(), ElementsAre("a.py", "a.py", "a.py", "b.py"));
  EXPECT_EQ(jobs[0].launch.selection.none_of.size(), 2U);
  EXPECT_THAT(jobs[1].launch.selection.all_of.at(0).patterns, ElementsAre("a.py::TestSlow"));
  EXPECT_EQ(jobs[1].launch.selection.none_of.at(0).m, "serial");
  EXPECT_THAT(jobs[2].launch.selection.none_of, IsEmpty());
  EXPECT_THAT((std::vector{jobs[0].retries, jobs[1].retries, jobs[2].retries}), ElementsAre(0, 1, 0));
  EXPECT_EQ(jobs[2].part, 2);
  EXPECT_TRUE(jobs[2].launch.cold);
}

TEST_F(Rules, SetNothingApartInACommand) {
  configure(
      {"a.py"},
      "variants = [{ name = 'mpi', command = ['mpiexec'] }, { name = 'gloo' }]\n[[rule]]\nm = 'serial'");
  EXPECT_THAT(labels(), ElementsAre("a.py@mpi", "a.py@gloo", "a.py@gloo"));
  configure({"a.py"}, "[[rule]]\nm = 'serial'\ncommand = ['mpiexec']");
  EXPECT_THAT(refusal(), HasSubstr("coord.toml:3: a command runs a.py whole"));
}

TEST_F(Rules, LeaveNamedJobsAlone) {
  configure({"a.py"}, "retries = 1\n[[job]]\nname = 'smoke'\ncommand = ['true']\n[[rule]]\nretries = 2");
  const Job job = plan({}, {"smoke"}).jobs.at(0);
  EXPECT_EQ(job.launch.runner, Runner::command);
  EXPECT_EQ(job.retries, 1);
  EXPECT_THAT(labels({}, {"."}), ElementsAre("a.py"));
}

TEST_F(Rules, OnlyWarnWhenTheyMatchNothing) {
  configure({"a.py"}, "exclude = ['old']\n[[rule]]\nfiles = ['a', 'gone.py']");
  EXPECT_THAT(labels(), ElementsAre("a.py"));
  EXPECT_THAT(warnings, ElementsAre("coord.toml:3: the exclude 'old' matches no file",
                                    "coord.toml:5: the rule for 'gone.py' matches no file"));
}

TEST_F(Rules, AreExplained) {
  configure({"a.py", "b.py", "notes.txt"},
            "timeout = 1\nexclude = 'b'\n[[rule]]\ntimeout = '2m'\n[[skip]]\nk = 'x'\nreason = 'slow'");
  const Suite suite = load();
  EXPECT_EQ(suite.explain("a", {}),
            "a.py is selected\n"
            "  timeout = \"2m\"  (coord.toml:6, over coord.toml:3)\n"
            "  skips -k x: slow  (coord.toml:7)\n"
            "  starts in " +
                suite.root().string() + " as: python3 -m pytest -o 'cache_dir={tmp}/.pytest_cache' a.py\n");
  EXPECT_EQ(suite.explain("./b.py", {}), "b.py is left out: 'b' excludes it (coord.toml:4)\n");
  EXPECT_EQ(suite.explain("notes.txt", {}), "notes.txt is left out: no pattern of `files` matches it\n");
  EXPECT_THROW(suite.explain("c.py", {}), Error);
}

}  // namespace
}  // namespace coord::suite
