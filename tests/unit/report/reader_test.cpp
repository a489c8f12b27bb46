#include "common/junit/reader.hpp"

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord::report {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

std::vector<junit::Case> cases_of(const std::string& xml) {
  std::vector<junit::Case> cases;
  for (junit::Suite& suite : junit::parse_report(xml, "in.xml").suites) {
    std::ranges::move(suite.cases, std::back_inserter(cases));
  }
  return cases;
}

/// "id outcome" for each case.
Strings verdicts_of(const std::string& xml) {
  Strings verdicts;
  for (const junit::Case& entry : cases_of(xml)) {
    verdicts.push_back(fmt::format("{} {}", entry.test.id, name_of(entry.result.outcome)));
  }
  return verdicts;
}

std::string in_suite(const std::string& cases) { return "<testsuite name='s'>" + cases + "</testsuite>"; }

TEST(JunitReader, ReadsAllOfACase) {
  const junit::Case entry = cases_of(in_suite(R"(
      <testcase classname="a.B" name="c[&lt;1&gt;]" time="1.5" file="a.py" line="7">
        <properties><property name="k" value="v"/></properties>
        <failure type="KeyError" message="no key">one <![CDATA[<two>]]></failure>
        <system-out>out</system-out><system-err>err</system-err>
      </testcase>)"))
                                .at(0);
  EXPECT_EQ(entry.test.id, "a.B::c[<1>]");
  EXPECT_EQ(entry.file, "a.py");
  EXPECT_EQ(entry.test.line, 7);
  const Result& result = entry.result;
  EXPECT_EQ(result.duration, Seconds(1.5));
  EXPECT_THAT((Strings{result.type, result.message, result.text, result.out, result.err,
                       result.properties.at(0).value}),
              ElementsAre("KeyError", "no key", "one <two>", "out", "err", "v"));
}

TEST(JunitReader, ReadsOutcomesThatOnlyAnAttributeGives) {
  EXPECT_THAT(verdicts_of(in_suite(R"(
      <testcase name="ran" status="run" result="completed"/>
      <testcase name="off" status="notrun"/>
      <testcase name="disabled" status="disabled"/>
      <testcase name="skip" status="run" result="skipped"/>
      <testcase name="bad" status="FAILED"/>
      <testcase name="known"><skipped type="pytest.xfail"/></testcase>
      <testcase name="unbuilt" status="notrun"><skipped message="Unable to find executable"/></testcase>)")),
              ElementsAre("ran passed", "off skipped", "disabled skipped", "skip skipped", "bad failed",
                          "known xfailed", "unbuilt error"));
}

TEST(JunitReader, ARedVerdictOutranksASkipInEitherOrder) {
  EXPECT_THAT(verdicts_of(in_suite("<testcase name='a'><skipped/><failure/></testcase>"
                                   "<testcase name='b'><error/><skipped/></testcase>")),
              ElementsAre("a failed", "b error"));
}

TEST(JunitReader, AFailureAndItsTeardownErrorAreOneCaseWithBothMessages) {
  const auto cases =
      cases_of(in_suite("<testcase name='a'><failure message='body'/></testcase>"
                        "<testcase name='a'><error message='teardown'/></testcase>"));
  ASSERT_EQ(cases.size(), 1);
  EXPECT_EQ(cases[0].result.message, "body");
  EXPECT_THAT(cases[0].result.text, HasSubstr("teardown"));
}

TEST(JunitReader, APassOfTheSameNameDoesNotClearAFailure) {
  const std::string pass = "<testcase name='a'/>";
  const std::string failure = "<testcase name='a'><failure/></testcase>";
  EXPECT_THAT(verdicts_of(in_suite(pass + failure)), ElementsAre("a failed"));
  EXPECT_THAT(verdicts_of(in_suite(failure + pass)), ElementsAre("a failed"));
}

TEST(JunitReader, GivesEveryCaseAnIdOfItsOwn) {
  EXPECT_THAT(
      verdicts_of(in_suite("<testcase name='a'/><testcase name='a #2'/><testcase name='a'/>"
                           "<testcase/><testcase><error/></testcase>")),
      ElementsAre("a passed", "a #2 passed", "a #3 passed", "(unnamed) passed", "(unnamed) #2 error"));
}

TEST(JunitReader, FailedTriesOfAFlakyTestExplainTheCounts) {
  const auto cases = cases_of(R"(<testsuite tests="3" failures="2"><testcase name="a">
      <flakyFailure type="T"><stackTrace>first</stackTrace></flakyFailure><rerun message="second"/>
      </testcase></testsuite>)");
  ASSERT_EQ(cases.size(), 1);
  EXPECT_EQ(cases[0].result.outcome, Outcome::passed);
  EXPECT_EQ(cases[0].earlier.at(0).text, "first");
  EXPECT_EQ(cases[0].earlier.at(1).message, "second");
}

TEST(JunitReader, AFailureWithoutACaseBecomesOneError) {
  EXPECT_THAT(verdicts_of("<testsuite name='s' errors='1'><error>no class</error></testsuite>"),
              ElementsAre("s::(suite) error"));
  EXPECT_THAT(verdicts_of("<testsuites failures='1'><testsuite name='s' failures='1'/></testsuites>"),
              ElementsAre("s::(suite) error"));
  EXPECT_THAT(verdicts_of("<testsuites errors='2'>" + in_suite("<testcase name='a'/>") + "</testsuites>"),
              ElementsAre("(suite) error", "a passed"));
  EXPECT_THAT(verdicts_of("<testsuites tests='9'><testsuite tests='9'/></testsuites>"), IsEmpty());
}

TEST(JunitReader, FlattensNestedSuites) {
  const junit::Report report = junit::parse_report(
      "<testsuite name='a'><testsuite name='b'><testcase name='in'/></testsuite><testcase "
      "name='out'/></testsuite>",
      "in.xml");
  ASSERT_EQ(report.suites.size(), 2);
  EXPECT_EQ(report.suites[0].cases.at(0).test.name, "out");
  EXPECT_EQ(report.suites[1].name, "a/b");
}

TEST(JunitReader, ReadsTimesAsToolsWriteThem) {
  const std::map<std::string, double> times{{"2,503.5", 2503.5}, {"1,200", 1200}, {"0,250", 0.25},
                                            {"1,5", 1.5},        {"-3", 0},       {"nan", 0},
                                            {"inf", 0},          {"", 0}};
  for (const auto& [text, seconds] : times) {
    EXPECT_EQ(cases_of(in_suite("<testcase time='" + text + "'/>")).at(0).result.duration.count(), seconds)
        << text;
  }
}

TEST(JunitReader, ReadsEachEncoding) {
  const std::string latin1 = in_suite("<testcase name='\xE9'/>");
  std::string utf16 = "\xFF\xFE";
  for (const char c : latin1) utf16 += {c, '\0'};
  EXPECT_THAT(verdicts_of(utf16), ElementsAre("é passed"));
  EXPECT_THAT(verdicts_of("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>" + latin1),
              ElementsAre("é passed"));
  EXPECT_THAT(verdicts_of("\xEF\xBB\xBF" + in_suite("<testcase name='é'/>") + "\r\n"),
              ElementsAre("é passed"));
}

TEST(JunitReader, KeepsTheHeadAndTailOfHugeOutput) {
  const std::string output = "head" + std::string(limits::result_text_bytes * 2, 'x') + "tail";
  const std::string kept =
      cases_of(in_suite("<testcase><system-out>" + output + "</system-out></testcase>")).at(0).result.out;
  EXPECT_THAT(kept, AllOf(StartsWith("head"), HasSubstr("128.0 KiB cut"), testing::EndsWith("tail")));
}

TEST(JunitReader, RefusesWhatIsNotOneJunitDocument) {
  std::string deep;
  for (std::size_t depth = 0; depth <= limits::nesting; ++depth) deep = in_suite(deep);
  const std::map<std::string, std::string> causes{{"", "empty"},
                                                  {"plain text", "not XML"},
                                                  {"<testsuite><testcase", "not well-formed"},
                                                  {"<testsuite/><testsuite errors='1'/>", "outside"},
                                                  {"<testsuite/>x", "outside"},
                                                  {"<coverage/>", "<coverage>"},
                                                  {deep, "nested"}};
  for (const auto& cause : causes) {
    EXPECT_THAT([&] { cases_of(cause.first); },
                ThrowsMessage<Error>(AllOf(StartsWith("in.xml: "), HasSubstr(cause.second))));
  }
}

TEST(JunitReader, RefusesAReportCutAtAnyByte) {
  const std::string whole =
      in_suite("<testcase name='a'/><testcase name='b'><failure>x</failure></testcase>");
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(cases_of(whole.substr(0, size)), Error) << size;
}

}  // namespace
}  // namespace coord::report
