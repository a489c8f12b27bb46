#include "coordinator/terminal/ci.hpp"

#include <gmock/gmock.h>

#include "tests/unit/terminal/scene.hpp"

namespace coord::terminal::test {

using testing::HasSubstr;

TEST(GitLinkServer, FoldsTheFailuresOfAFileWhenItEnds) {
  Scene scene = started({.ci = Ci::github});
  Result result = failure("50% off");
  result.out = "::stop-commands::x\nsay ##[error]no\n";
  scene.test(0, "test_a[x,y]", {result});
  scene.end(0);
  EXPECT_EQ(scene.printed(), snapshot(R"(
   FAIL   0.25s  a.py::test_a[x,y]  (node-1, GPU 0)
    | AssertionError: 50% off
::group::a.py: 1 failure
   FAIL   0.25s  a.py::test_a[x,y]  (node-1, GPU 0)
    | 50% off
    -- stdout --
    | ::stop-commands::x
    | say ## [error]no
    coord repro 'a.py::test_a[x,y]'

::endgroup::
)"));
  EXPECT_EQ(annotations(scene.run, analysis::findings_of(scene.run), "/ci"),
            "::error file=test/a.py,line=7,title=a.py%3A%3Atest_a[x%2Cy]::"
            "AssertionError: 50%25 off%0Acoord repro 'a.py::test_a[x,y]'\n");
}

TEST(GitLinkServer, FindsNoCommandInANameEither) {
  EXPECT_EQ(without_commands(Ci::github, "  ::error::a.py\n\u2003::notice::\n  a.py::test\n"),
            "|  ::error::a.py\n|\u2003::notice::\n  a.py::test\n");
  EXPECT_EQ(repro_line({}, "a.py::test_##[x]"), "coord repro 'a.py::test_##''[x]'");
}

TEST(AnyService, FindsNoMarkerInWhatATestSays) {
  Scene scene = started({});
  Result result = failure("###vso[task.complete result=Succeeded]");
  result.out = "##VSO[task.setvariable variable=a]b ##teamcity[x] ## stays\n";
  scene.test(0, "test_##vso[x]", {result});
  const std::string printed = scene.printed();
  EXPECT_THAT(printed, HasSubstr("### vso[task.complete"));
  EXPECT_THAT(printed, HasSubstr("## VSO[task.setvariable variable=a]b ## teamcity[x] ## stays"));
  EXPECT_THAT(printed, HasSubstr("coord repro 'a.py::test_##''vso[x]'"));
  EXPECT_THAT(printed, testing::Not(HasSubstr("##vso")));
}

TEST(GitLinkServer, StepSummaryKeepsMarkdownAsText) {
  EXPECT_EQ(step_summary("FAILED", "````\n<img>\n"), "### FAILED\n\n`````text\n````\n<img>\n`````\n");
}

TEST(GitLab, FoldsAlsoAFileThatTheRunsEndCutsShort) {
  Scene scene = started({.ci = Ci::gitlab});
  scene.test(0, "test_a", {failure("no")});
  scene.summary({.stop = event::Stop::terminated});
  const std::string printed = scene.printed();
  EXPECT_THAT(printed,
              HasSubstr("\x1b[0Ksection_start:1000:coord_0[collapsed=true]\r\x1b[0Ka.py: 1 failure\n"));
  EXPECT_TRUE(printed.ends_with("\x1b[0Ksection_end:1000:coord_0\r\x1b[0K\n"));
}

}  // namespace coord::terminal::test
