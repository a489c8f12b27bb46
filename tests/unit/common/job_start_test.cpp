#include "common/model/job_start.hpp"

#include <gtest/gtest.h>

namespace coord {
namespace {

std::string words_for(Launch launch) {
  launch.file = "f";
  launch.python = {"py"};
  launch.args = {"rule"};
  launch.extra_args = {"extra"};
  const JobStart start = job_start(launch, {.root = "/r", .tmp = "/t"});
  return join(start.command, " ");
}

TEST(JobStart, ArgumentsAfterTheDashesReachACommandOnlyThroughItsPlaceholder) {
  EXPECT_EQ(words_for({.runner = Runner::command, .command = {"sh", "{file}"}}), "sh f rule");
  EXPECT_EQ(words_for({.runner = Runner::command, .command = {"x", "{args}", "y"}}), "x rule extra y");
  EXPECT_EQ(words_for({.runner = Runner::gtest, .wrapper = {"nice"}}), "nice /r/f rule");
  EXPECT_EQ(words_for({.runner = Runner::script, .wrapper = {"mpiexec"}}), "mpiexec py f rule extra");
}

TEST(JobStart, PlainPytestGetsTheSelectionThatArgumentsCanSay) {
  Launch launch{
      .wrapper = {"w"},
      .selection = {.all_of = {{.k = "a or b"}, {.ids = {"f::t"}}}, .none_of = {{.k = "c"}, {.m = "d"}}}};
  const std::string exact =
      "w py -m pytest -o cache_dir=/t/.pytest_cache /r/f::t -k (a or b) and not (c) -m not (d) rule extra";
  EXPECT_EQ(words_for(launch), exact);
  launch.selection.none_of.push_back({.patterns = {"f::u*"}});
  EXPECT_EQ(words_for(launch), exact);
}

TEST(JobStart, ANodeOfAGroupTellsTorchrunWhereItStands) {
  JobStart start = job_start({.wrapper = {"torchrun"}}, {.gpus = 4,
                                                         .inherited = {{"MASTER_ADDR", "stale"}},
                                                         .defaults = {{"MASTER_PORT", "1"}},
                                                         .group = {1, 3, "10.0.0.7", 2}});
  start.env.erase("PWD");
  EXPECT_EQ(
      join(env_assignments(start.env), " "),
      "COORD_NODE_COUNT=3 COORD_NODE_RANK=1 MASTER_ADDR=10.0.0.7 MASTER_PORT=2 PET_MASTER_ADDR=10.0.0.7 "
      "PET_MASTER_PORT=2 PET_NNODES=3 PET_NODE_RANK=1 PET_NO_PYTHON=1 PET_NPROC_PER_NODE=4");
}

TEST(JobStart, AJobOverridesDefaultsButNotWhatIsFixed) {
  const JobStart start =
      job_start({.env = {{"THREADS", "{env:THREADS}0"}, {"TMPDIR", "/mine"}, {"OLD", std::nullopt}}},
                {.root = "/r",
                 .inherited = {{"OLD", "1"}, {"PORT", "1"}},
                 .defaults = {{"PORT", "2"}, {"THREADS", "4"}},
                 .fixed = {{"TMPDIR", "/t"}}});
  EXPECT_EQ(start.env, (Environment{{"PORT", "1"}, {"PWD", "/r"}, {"THREADS", "40"}, {"TMPDIR", "/t"}}));
}

}  // namespace
}  // namespace coord
