#include "coordinator/report/json/live_results.hpp"

#include "common/base/json.hpp"
#include "tests/unit/report/fixture.hpp"

namespace coord::report {
namespace {

using testing::ElementsAre;

class Live : public ReportedRun {
 protected:
  Live() {
    make_folders(out);
    plan({job("a.py")});
    start(0);
    run.apply(event::CasesAdded{.cases = {{.id = "one"}, {.id = "two"}}, .digest = "d"});
    live.emplace(run);
  }

  /// The new lines.
  Strings play(Event event) {
    live->note(event);
    run.apply(std::move(event));
    live->flush();
    const Strings lines = split_lines(read_file(out / live_results_name));
    Strings news;
    for (; lines_read < lines.size(); ++lines_read) {
      const Json line = Json::parse(lines[lines_read]);
      news.push_back(line.value("id", "") + " " + line.value("outcome", line.value("kind", "")));
    }
    return news;
  }

  std::optional<LiveResults> live;
  std::size_t lines_read = 1;
};

TEST_F(Live, ATestHasALineOnceItHasAnOutcomeAndLosesItWithThat) {
  const Result failed{.outcome = Outcome::failed};
  EXPECT_THAT(play(event::TestEnded{.attempt = 0, .result = failed, .will_rerun = true}), ElementsAre());
  EXPECT_THAT(play(event::TestEnded{.attempt = 0, .result = failed}), ElementsAre("one failed"));
  EXPECT_THAT(play(event::TestReopened{}), ElementsAre("one withdrawn"));
  EXPECT_THAT(play(event::TestEnded{.attempt = 0}), ElementsAre("one passed"));
  EXPECT_THAT(play(event::RunEnded{.stop = event::Stop::interrupted}), ElementsAre("two error"));
}

TEST_F(Live, AJobThatStartsAgainTakesItsLinesBack) {
  EXPECT_THAT(play(event::TestEnded{.test = 1, .attempt = 0}), ElementsAre("two passed"));
  EXPECT_THAT(play(event::JobRestarted{}), ElementsAre("two withdrawn"));
}

TEST(JsonTexts, AreWhatTheLibraryWouldWrite) {
  const std::string odd = "\"\\\n\x7f\xff é";
  JsonText json;
  json.open('[').text("a:").text(odd).open('{').key("n").number(-3).optional_text("no", "").close('}');
  Json expected = Json::array({"a:", odd, {{"n", -3}}});
  for (const double time : {0.0, 2.0, 0.25, 0.9999999, 1234.000056, -1.5}) {
    json.seconds(Seconds(time));
    expected.push_back(Seconds(time));
  }
  EXPECT_EQ(json.close(']').bytes(), compact_json(expected));
}

}  // namespace
}  // namespace coord::report
