#include "agent/runners/command_runner.hpp"

#include <csignal>

#include <gmock/gmock.h>

namespace coord::runners {
namespace {

/// The cases of a command that promised a report, and wrote `xml` if that is not empty.
Strings judged(std::optional<ExitStatus> status, const std::string& xml) {
  const TempFolder folder;
  if (!xml.empty()) write_file(folder.path() / "junit.xml", xml);
  const msg::Assign assign{.launch = {.runner = Runner::command, .file = "f", .command = {"x", "{junit}"}}};
  Strings cases;
  for (const auto& one : judge_command(assign, {.status = status}, folder.path() / "junit.xml")) {
    cases.push_back(one.test.id + " " + std::string(name_of(one.result.outcome)));
  }
  return cases;
}

TEST(JudgeCommand, NeitherTheReportNorTheStatusCanHideTheOthersFailure) {
  using testing::ElementsAre;
  const std::string green = "<testsuite><testcase name='t'/></testsuite>";
  const std::string red = "<testsuite><testcase name='t'><failure/></testcase></testsuite>";
  const ExitStatus success;
  const ExitStatus failure{1 << 8};
  EXPECT_THAT(judged(success, green), ElementsAre("f::t passed"));
  EXPECT_THAT(judged(success, red), ElementsAre("f::t failed"));
  EXPECT_THAT(judged(failure, red), ElementsAre("f::t failed"));
  EXPECT_THAT(judged(failure, green), ElementsAre("f::t passed", "f failed"));
  EXPECT_THAT(judged(ExitStatus{SIGSEGV}, red), ElementsAre("f::t failed", "f error"));
  EXPECT_THAT(judged(std::nullopt, green), ElementsAre("f::t passed", "f error"));
  EXPECT_THAT(judged(success, ""), ElementsAre("f error"));
  EXPECT_THAT(judged(success, "<testsuite"), ElementsAre("f error"));
  EXPECT_THAT(judged(success, "<testsuite/>"), ElementsAre("f skipped"));
}

}  // namespace
}  // namespace coord::runners
