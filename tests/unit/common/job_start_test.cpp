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
  return join(start.command, " ") + (start.drops_selection ? " (inexact)" : "");
}

TEST(JobStart, ArgumentsAfterTheDashesReachACommandOnlyThroughItsPlaceholder) {
  EXPECT_EQ(words_for({.runner = Runner::command, .command = {"sh", "{file}"}}), "sh f rule");
  EXPECT_EQ(words_for({.runner = Runner::command, .command = {"x", "{args}", "y"}}), "x rule extra y");
  EXPECT_EQ(words_for({.runner = Runner::gtest, .wrapper = {"nice"}}), "nice /r/f rule");
  EXPECT_EQ(words_for({.runner = Runner::script, .wrapper = {"mpiexec"}}), "mpiexec py f rule extra");
}

TEST(JobStart, WrappedPytestGetsTheSelectionThatArgumentsCanSay) {
  Launch launch{
      .wrapper = {"w"},
      .selection = {.all_of = {{.k = "a or b"}, {.ids = {"f::t"}}}, .none_of = {{.k = "c"}, {.m = "d"}}}};
  const std::string exact =
      "w py -m pytest -o cache_dir=/t/.pytest_cache /r/f::t -k (a or b) and not (c) -m not (d) rule extra";
  EXPECT_EQ(words_for(launch), exact);
  launch.selection.none_of.push_back({.patterns = {"f::u*"}});
  EXPECT_EQ(words_for(launch), exact + " (inexact)");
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
