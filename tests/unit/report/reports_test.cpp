#include "coordinator/report/reports.hpp"

#include <random>

#include "common/junit/reader.hpp"
#include "coordinator/report/lanes.hpp"
#include "tests/unit/report/fixture.hpp"

namespace coord::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Reports : public ReportedRun {
 protected:
  junit::Report finish(event::RunEnded ended = {}) {
    run.apply(std::move(ended));
    write_reports(run);
    return junit::read_report(out / junit_name);
  }

  static Strings names_in(const junit::Report& report) {
    Strings names;
    for (const junit::Suite& suite : report.suites) {
      for (const junit::Case& entry : suite.cases) names.push_back(suite.name + ": " + entry.test.name);
    }
    return names;
  }
};

TEST_F(Reports, PartsOfAFileShareASuiteAndVariantsDoNot) {
  plan({job("b.py"), job("a.py", "gloo"), job("b.py")});
  add_test(2, "serial", {{}});
  add_test(0, "parallel", {{}});
  add_test(1, "one", {{}});
  const junit::Report report = finish();
  EXPECT_EQ(report.suites.size(), 2);
  EXPECT_THAT(names_in(report), ElementsAre("a.py@gloo: one@gloo", "b.py: parallel", "b.py: serial"));
}

TEST_F(Reports, EqualNamesAreNumberedInFileOrder) {
  plan({job("b"), job("a"), job("c")});
  for (const JobId id : {2, 0, 1}) add_test(id, "same", {{}});
  finish();
  EXPECT_THAT(read_file(out / junit_name), HasSubstr(R"(name="same #3")"));
  EXPECT_THAT(names_in(junit::read_report(out / junit_name)),
              ElementsAre("a: same", "b: same #2", "c: same #3"));
}

TEST_F(Reports, ARunThatNeverKnewItsTestsIsRed) {
  const junit::Report report = finish({.stop = event::Stop::incomplete, .reason = "no agent came"});
  const Result& result = report.suites.at(0).cases.at(0).result;
  EXPECT_EQ(result.type, "not-run");
  EXPECT_THAT(result.message, HasSubstr("no agent came"));
}

TEST_F(Reports, AnyBytesInAMessageLeaveTheJunitReadableAndThePageIntact) {
  const Strings pieces{"<",    ">", "&",  "\"", "]]>", "</script>", "<!--", "\x1b", std::string(1, '\0'),
                       "\xff", "é", "\n", "a"};
  std::mt19937 random(1);
  plan({job("a.py")});
  Strings expected;
  for (int test = 0; test < 100; ++test) {
    std::string text = "x";
    for (int piece = 0; piece < 12; ++piece) text += pieces[random() % pieces.size()];
    add_test(0, std::to_string(test), {{.outcome = Outcome::failed, .message = text, .out = text}});
    expected.push_back(
        replace_all(replace_all(valid_utf8(text), "\x1b", "#x1B"), std::string(1, '\0'), "#x00"));
  }
  const junit::Report report = finish();
  Strings messages;
  for (const junit::Case& entry : report.suites.at(0).cases) messages.push_back(entry.result.message);
  EXPECT_EQ(messages, expected);

  const std::string page = read_file(out / page_name);
  EXPECT_THAT(page, testing::ContainsRegex("type=\"text/plain\">\n[A-Za-z0-9+/=]+\n *</script>"));
}

TEST_F(Reports, ThePageStaysSmallHoweverMuchFails) {
  plan({job("a.py")});
  std::mt19937 random(1);
  for (int test = 0; test < 60; ++test) {
    std::string text(60'000, ' ');  // Random, so that compression does not help.
    for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
    add_test(0, std::to_string(test),
             {{.outcome = Outcome::failed, .text = text, .out = text + "o", .err = text + "e"}});
  }
  run.apply(event::RunEnded{});
  write_reports(run);
  EXPECT_LT(fs::file_size(out / page_name), 4'000'000);
  EXPECT_GT(fs::file_size(out / results_name), 10'000'000);
}

TEST_F(Reports, AReportThatCannotBeWrittenIsNamedAndLeavesNoDraft) {
  make_folders(out / page_name / "in the way");
  EXPECT_THAT([&] { finish(); }, testing::ThrowsMessage<Error>(HasSubstr(page_name)));
  Strings names;
  for (const fs::directory_entry& entry : fs::directory_iterator(out))
    names.push_back(entry.path().filename());
  EXPECT_THAT(names, testing::UnorderedElementsAre(junit_name, results_name, page_name));
}

TEST_F(Reports, EveryGpuHasALaneAndAJobIsInThoseOfAllItsGpus) {
  run.apply(event::NodeJoined{.node = 1, .offer = {.name = "unused", .devices = {{.index = 0}}}});
  plan({job("a.py")});
  start(0, {.slot = 0, .devices = {0, 1}});
  start(0, {.slot = 1, .devices = {1}});
  start(0, {.slot = 2});
  Strings lanes;
  for (const Lane& lane : lanes_of(run))
    lanes.push_back(fmt::format("{} {}: {}", lane.node, lane.name, lane.attempts.size()));
  EXPECT_THAT(lanes, ElementsAre("node GPU 0: 1", "node GPU 1: 2", "node CPU 0: 1", "unused GPU 0: 0"));
}

}  // namespace
}  // namespace coord::report
