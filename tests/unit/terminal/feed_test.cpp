#include <gmock/gmock.h>

#include "tests/unit/terminal/scene.hpp"

namespace coord::terminal::test {

using testing::HasSubstr;

TEST(Feed, AFailureShowsPlaceTracebackOutputAndHowToSeeItAgain) {
  Scene scene = started({}, {"a.py@gloo"});
  Result result = failure("assert 1 == 2");
  result.text = "def test_x():\n>       assert 1 == 2\n\nE       assert 1 == 2\n";
  result.out = "loss: nan\n";
  result.err = "no final break";
  scene.test(0, "test_quiet");
  scene.test(0, "test_x[it's on]", {result});
  EXPECT_EQ(scene.printed(), snapshot(R"(
   FAIL   0.25s  a.py::test_x[it's on]@gloo  (node-1, GPU 0)
    | def test_x():
    | >       assert 1 == 2
    |
    | E       assert 1 == 2
    -- stdout --
    | loss: nan
    -- stderr --
    | no final break
    coord repro 'a.py::test_x[it'\''s on]@gloo'

)"));
}

TEST(Feed, RetriesCrashesWarningsAndFaultsEachHaveTheirWord) {
  Scene scene = started();
  scene.test(0, "test_flaky", {failure("'x'", "KeyError"), Result{}});
  scene.test(0, "test_crash", {error_result(error_type::crash, "was killed by SIGSEGV")});
  for (int i = 0; i < 2; ++i) scene.play(event::Warning{0, "left a process running"});
  scene.play(event::Fault{
      .node = "node-1", .device = Device{.index = 1}, .text = "does not answer", .output = "ECC"});
  EXPECT_EQ(scene.printed(), snapshot(R"(
  RETRY   0.25s  a.py::test_flaky  (node-1, GPU 0)
    | KeyError: 'x'
  FLAKY   0.00s  a.py::test_flaky  (node-1, GPU 0)
  CRASH   0.00s  a.py::test_crash  (node-1, GPU 0)
    | was killed by SIGSEGV
    coord repro a.py::test_crash

WARNING  a.py: left a process running
  FAULT  node-1, GPU 1: does not answer
    | ECC
)"));
}

TEST(Feed, AStackDumpKeepsTheFramesOfTheSuite) {
  Scene scene = started();
  Result result = error_result(error_type::timeout, "timed out");
  result.text = snapshot(R"(
  File "/ci/a.py", line 3 in test_hang
  File "/lib/_pytest/python.py", line 195 in pytest_pyfunc_call
  File "/lib/pluggy/_callers.py", line 39 in _multicall
  File "/tmp/python/coord_worker/walk.py", line 71 in run
  File "/ci/conftest.py", line 9 in pytest_runtestloop
)");
  scene.test(0, "test_hang", {result});
  EXPECT_THAT(scene.printed(), HasSubstr(snapshot(R"(
    |   File "/ci/a.py", line 3 in test_hang
    |   ... 3 frames of the test runner
    |   File "/ci/conftest.py", line 9 in pytest_runtestloop
)")));
}

TEST(Feed, VerbosePrintsEveryResultAndQuietOnlyFailures) {
  Scene verbose = started({.verbosity = Verbosity::verbose});
  verbose.test(0, "test_a");
  verbose.test(0, "test_b", {skipped_result("needs MPI")});
  EXPECT_EQ(verbose.printed(), snapshot(R"(
   PASS   0.00s  a.py::test_a  (node-1, GPU 0)
   SKIP   0.00s  a.py::test_b  (node-1, GPU 0)
    | needs MPI
)"));

  Scene quiet = started({.verbosity = Verbosity::quiet});
  quiet.join("node-2");
  quiet.test(0, "test_flaky", {failure("once"), Result{}});
  EXPECT_EQ(quiet.printed(), "");
  quiet.test(0, "test_red", {failure("always")});
  EXPECT_THAT(quiet.printed(), HasSubstr("always"));
}

TEST(Feed, AKnownCauseIsNoLongerSpelledOut) {
  Scene scene = started();
  for (int i = 0; i < 5; ++i) scene.test(0, fmt::format("test_{}", i), {failure("no GPU")});
  scene.printed();
  scene.test(0, "test_5", {failure("no GPU")});
  EXPECT_EQ(scene.printed(),
            "   FAIL   0.25s  a.py::test_5  (node-1, GPU 0)\n    coord repro a.py::test_5\n");
  scene.test(0, "test_6", {failure("something new")});
  EXPECT_THAT(scene.printed(), HasSubstr("| something new"));
}

TEST(Feed, NoTextOfATestOrANodeHoldsAControlCharacter) {
  const std::string hostile = "\x1b[2J\x1b]0;title\a\r\xc2\x9b\x9b\b";
  Scene scene({.verbosity = Verbosity::verbose, .output = ShowOutput::live});
  scene.join(hostile, 1, {.python = hostile});
  std::string all = scene.printed();
  scene.plan({hostile + "@" + hostile});
  scene.start(0);
  scene.test(
      0, hostile,
      {{.outcome = Outcome::failed, .type = hostile, .message = hostile, .text = hostile, .out = hostile}});
  scene.output(0, hostile + "\n");
  scene.play(event::Warning{0, hostile});
  scene.play(event::Fault{.node = hostile, .text = hostile, .output = hostile});
  all += status_text(scene.moment(), {hostile}, {}) + coord::join(live_view(scene.moment(), {}, {}), "\n");
  all += scene.printed() + scene.summary({.reason = hostile});
  EXPECT_THAT(all, HasSubstr(R"(\x1b[2J)"));
  EXPECT_EQ(all, printable(all));
}

TEST(Feed, LiveOutputComesInWholeLinesAndWithoutItsColours) {
  Scene scene = started({.output = ShowOutput::live}, {"a.py", "b.py"});
  scene.start(1);
  scene.output(0, "\x1b[31mone\x1b[0m\ntw");
  scene.output(1, "other\r\n");
  scene.output(0, "o\nlast");
  scene.end(0);
  EXPECT_EQ(scene.printed(), "a.py | one\nb.py | other\na.py | two\na.py | last\n");
}

TEST(Feed, EachWayInWhichNodesDifferIsSaidOnce) {
  const Facts usual{.driver = "amd 6.8",
                    .python = "3.12.1",
                    .packages = {{"numpy", "2.1"}, {"torch", "2.9"}},
                    .env = {{"HOSTNAME", "a"}}};
  Facts alike = usual;
  alike.env = {{"HOSTNAME", "b"}};
  alike.driver.clear();
  Facts odd = usual;
  odd.python = "3.11.2";
  odd.packages.erase("torch");
  Scene scene({.verbosity = Verbosity::quiet});
  for (const Facts& facts : {usual, alike, odd, odd})
    scene.join(fmt::format("n{}", scene.run.nodes.size()), 1, facts);
  EXPECT_EQ(scene.printed(),
            "WARNING  n2 differs from n0: Python 3.11.2, not 3.12.1; torch missing, not 2.9\n");
}

}  // namespace coord::terminal::test
