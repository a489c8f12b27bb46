#include <cstdlib>

#include "tests/unit/suite/scratch_suite.hpp"

namespace coord::suite {
namespace {

using Configuration = ScratchSuite;

TEST_F(Configuration, EachMistakeGivesItsLineAndAWayForward) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"timout = 3", "coord.toml:3: unknown key 'timout'. Did you mean 'timeout'?"},
      {"[[rules]]", "coord.toml:3: unknown key 'rules'. Did you mean 'rule'?"},
      {"retries = '2'", "coord.toml:3: 'retries' takes a whole number"},
      {"retries = -1", "coord.toml:3: 'retries' takes a whole number"},
      {"timeout = 'soon'", "coord.toml:3: 'timeout' takes a time"},
      {"timeout = 0", "a time above zero"},
      {"timeout = nan", "takes a time"},
      {"runner = 'gtets'", "Did you mean 'gtest'?"},
      {"runner = 'command'", "coord.toml:3: the runner \"command\" needs a `command` for a.py"},
      {"command = 'sh x'", "one string for each word"},
      {"setup = ['make']", "a list of commands"},
      {"args = [\n'x',\n'{tpm}']", "coord.toml:5: unknown placeholder {tpm}; did you mean {tmp}?"},
      {"env = { HIP_VISIBLE_DEVICES = '0' }", "coord.toml:3: HIP_VISIBLE_DEVICES cannot be set"},
      {"env = { A = true }", "a string, or false"},
      {"env = { A = \"\\u0000\" }", "NUL"},
      {"pass_env = ['CUDA_VISIBLE_DEVICES']", "cannot be passed on"},
      {"gpus = { min = 3, max = 2 }", "'max' takes a whole number from 3"},
      {"root = 'nowhere'", "coord.toml:3: the root"},
      {"exclude = ['@cor']\n[groups]\ncore = []", "coord.toml:3: unknown group 'cor'. Did you mean 'core'?"},
      {"when = { python = 3.10 }", "a quoted constraint"},
      {"when = { vendor = 'rocm' }", "one of amd, nvidia"},
      {"when = { arch = [] }", "at least one"},
      {"when = { check = { mpj = true } }\n[[check]]\nname = 'mpi'\nrun = ['true']", "Did you mean 'mpi'?"},
      {"variants = [{ name = 'x' }, { name = 'x' }]", "two variants are named 'x'"},
      {"variants = [{ cold = true }]", "needs the key 'name'"},
      {"[[job]]\nname = 'j'", "coord.toml:3: the job 'j' needs a `command`"},
      {"[[job]]\nname = 'a.py'\ncommand = ['true']", "has the name of a test file"},
      {"[[rule]]\nk = 'a and'", "coord.toml:4: 'a and' is not an expression"},
      {"[[skip]]\nreason = 'x'", "coord.toml:3: this skip names nothing"},
      {"[[skip]]\nfrom = 'gone.json'", "coord.toml:4: cannot read"},
      {"[[prepare]]\nrun = []", "a program and its arguments"},
      {"[run]\nnode = 2", "coord.toml:4: unknown key 'node'. Did you mean 'nodes'?"},
      {"[run]\nshard = '3/2'", "coord.toml:4: shard takes I/N"},
      {"[profile.unused]\ncolt = true", "coord.toml:4: unknown key 'colt'"},
      {"cold = ", "coord.toml:3: not valid TOML"},
      {"args = " + std::string(100, '[') + std::string(100, ']'), "nested too deeply"},
      {join(Strings(100'000, "a"), ".") + " = 1", "nested too deeply"},
  };
  for (const auto& [text, message] : mistakes) {
    configure({"a.py"}, text);
    EXPECT_THAT(refusal(), HasSubstr(message));
  }
}

TEST_F(Configuration, AByteOrderMarkAndCrlfChangeNothing) {
  write("mes tests/test_é.py");
  write("coord.toml", "\xEF\xBB\xBF[suite]\r\nroot = 'mes tests'\r\nfiles = ['test_é.py']\r\n");
  EXPECT_THAT(labels(), ElementsAre("test_é.py"));
}

TEST_F(Configuration, AWrappedScriptMayTakeItsTimeoutUnlessItsStartHasALimit) {
  const std::string wrapped = "runner = 'script'\nwrapper = ['env']\ntimeout = '1h'\n";
  configure({"a.py"}, wrapped);
  EXPECT_EQ(plan().jobs.at(0).launch.timeouts.start, Seconds(3600));
  configure({"a.py"}, wrapped + "start_timeout = '5s'");
  EXPECT_EQ(plan().jobs.at(0).launch.timeouts.start, Seconds(5));
}

TEST_F(Configuration, ProfilesApplyInOrderAndOnlyEnvMerges) {
  configure({"a.py"}, R"(env = { A = "0", B = "0" }
    args = ["-x"]
    [profile.one]
    env = { A = "1" }
    args = ["-v"]
    retries = 1
    [profile.two]
    env = { B = false }
    retries = 2
    [[profile.two.check]]
    run = ["true"])");
  const Job job = plan({{"profile", {"one", "two"}}}).jobs.at(0);
  EXPECT_EQ(job.launch.env, (EnvChanges{{"A", "1"}, {"B", std::nullopt}}));
  EXPECT_THAT(job.launch.args, ElementsAre("-v"));
  EXPECT_EQ(job.retries, 2);
  EXPECT_EQ(plan({{"profile", {"two", "one"}}}).jobs.at(0).retries, 1);
  EXPECT_EQ(load({{"profile", {"two"}}}).setup().checks.size(), 1U);
  EXPECT_THAT(load().setup().checks, IsEmpty());
  EXPECT_EQ(refusal({{"profile", {"tow"}}}), "--profile: unknown profile 'tow'. Did you mean 'two'?");
}

TEST_F(Configuration, RunDefaultsYieldToTheCommandLineAndCountFromTheFile) {
  write("ci/coord.toml",
        "[run]\nout = 'o'\nnodes = 2\nfail_fast = true\nprofile = 'p'\n[profile.p.run]\nretries = 3");
  load({{"config", {"ci/coord.toml"}}, {"nodes", {"4"}}});
  const auto other = cli::parse<OtherOptions>(arguments);
  EXPECT_EQ(other.out, (fs::current_path() / "ci/o").string());
  EXPECT_EQ(other.nodes, 4);
  EXPECT_EQ(cli::parse<SuiteOptions>(arguments).retries.value, 3);
  EXPECT_TRUE(other.fail_fast);
}

TEST_F(Configuration, TheSetupHasTheRootTheStepsAndThePassedVariables) {
  configure({"test/a.py"}, R"(root = "./test/"
    python = "venv/bin/python"
    pass_env = ["SCRATCH_*", "ROCR_*"]
    [[prepare]]
    run = ["make", "-j", 2]
    once = "run"
    [[check]]
    name = "smoke"
    run = ["true"]
    gpus = "all"
    required = false)");
  ::setenv("SCRATCH_ONE", "1", 1);
  ::setenv("ROCR_VISIBLE_DEVICES", "0", 1);
  const RunSetup setup = load().setup();
  EXPECT_EQ(setup.root, "test");
  EXPECT_THAT(setup.defaults.python, ElementsAre("{root}/venv/bin/python"));
  EXPECT_EQ(setup.passed_env.at("SCRATCH_ONE"), "1");
  EXPECT_FALSE(setup.passed_env.contains("ROCR_VISIBLE_DEVICES"));
  EXPECT_THAT(setup.prepare.at(0).run, ElementsAre("make", "-j", "2"));
  EXPECT_TRUE(setup.prepare.at(0).once_per_run);
  EXPECT_EQ(setup.checks.at(0).gpus, -1);
  EXPECT_FALSE(setup.checks.at(0).required);
}

TEST_F(Configuration, FilesThatAStepBuildsNeedNotExistAtFirst) {
  configure({}, "[[prepare]]\nrun = ['make']");
  const Suite suite = load();
  write("built.py");
  EXPECT_EQ(suite.plan({}).plan.jobs.size(), 1U);
}

}  // namespace
}  // namespace coord::suite
