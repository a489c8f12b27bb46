#include "agent/runners/worker_protocol.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/runners/python_worker.hpp"
#include "common/base/child.hpp"
#include "common/base/error.hpp"
#include "common/model/limits.hpp"

namespace coord::runners {
namespace {

TEST(WorkerProtocol, LinesComeOutWholeHoweverTheStreamIsCut) {
  const Strings sent{"first", "", std::string(300, 'x'), "last"};
  const std::string stream = join(sent, "\n") + "\nunfinished";
  for (std::size_t piece = 1; piece <= stream.size(); ++piece) {
    LineBuffer buffer;
    Strings received;
    for (std::size_t at = 0; at < stream.size(); at += piece) {
      buffer.feed(std::string_view(stream).substr(at, piece));
      while (auto line = buffer.next()) received.push_back(*line);
    }
    ASSERT_EQ(received, sent) << "in pieces of " << piece;
  }
}

TEST(WorkerProtocol, AnEndlessLineIsRefused) {
  LineBuffer buffer;
  buffer.feed(std::string(limits::message_bytes, 'x'));
  EXPECT_FALSE(buffer.next());
  buffer.feed("x");
  EXPECT_THROW(buffer.next(), Error);
}

TEST(WorkerProtocol, ReadsAResultAsPythonWritesIt) {
  const auto ended = std::get<event::TestEnded>(
      decode_event(R"(["TestEnded",{"position":7,"result":{"outcome":4,"duration":0.5,"message":"a\nb é",)"
                   R"("properties":[{"name":"n","value":"v"}]},"earlier":[{"outcome":5}],"unknown":1}])"));
  EXPECT_EQ(ended.position, 7U);
  EXPECT_EQ(ended.result.outcome, Outcome::failed);
  EXPECT_EQ(ended.result.duration, Seconds(0.5));
  EXPECT_EQ(ended.result.message, "a\nb é");
  EXPECT_EQ(ended.result.properties.at(0).value, "v");
  EXPECT_EQ(ended.earlier.at(0).outcome, Outcome::error);
}

TEST(WorkerProtocol, EveryKindOfEventSurvivesEncoding) {
  const TestCase test{.id = "a.py::t[x]y[ ::1]", .classname = "a", .name = "t", .line = 3};
  const std::vector<WorkerEvent> events{
      event::Collected{.cases = {test}, .digest = "d", .skips_matched = {2}, .max_failures = 1},
      event::ListFixed{.count = 4},
      event::TestBegan{.position = 1},
      event::TestEnded{.position = 1, .result = skipped_result("why")},
      event::Reported{.test = test, .result = error_result("exit", "gone")},
      event::Warning{.text = "two\nlines"},
      event::Imported{{.slow = {"torch"}, .own = {"common_utils"}}},
      event::Listed{.files = {"a.py"}},
      event::Refused{.reason = "no", .output = "pytest"},
      event::SessionEnded{.poisoned = true},
      event::Tied{},
      event::Unshared{.reason = "changed"},
      event::SharedTeardown{.position = 2},
      event::Failing{},
      event::WantsMore{.count = 3},
      event::OtherTestBegan{}};
  ASSERT_EQ(events.size(), std::variant_size_v<WorkerEvent>);
  for (const WorkerEvent& sent : events) {
    const std::string line = encode(sent);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_EQ(decode_event(line).index(), sent.index());
    EXPECT_EQ(encode(decode_event(line)), line);
  }
}

TEST(WorkerProtocol, ARequestKeepsNoAlternativesApartFromAnEmptySet) {
  WorkerRequest request{.task = Task::gtest, .scope = msg::Scope::listed, .tests = {"a b"}};
  EXPECT_FALSE(decode_request(encode(request)).selection.any_of);
  request.selection.any_of.emplace();
  const WorkerRequest received = decode_request(encode(request));
  EXPECT_TRUE(received.selection.any_of);
  EXPECT_EQ(received.task, Task::gtest);
  EXPECT_EQ(received.scope, msg::Scope::listed);
  EXPECT_EQ(received.tests, request.tests);
}

TEST(WorkerProtocol, ALongTextKeepsItsHeadAndTailAndStaysUtf8) {
  Result result{.out = "head"};
  for (std::size_t count = 0; count < limits::result_text_bytes; ++count) result.out += "€";
  result.out += "tail";
  const std::string out =
      std::get<event::TestEnded>(decode_event(encode(event::TestEnded{.result = result}))).result.out;
  EXPECT_LT(out.size(), limits::result_text_bytes + 200);
  EXPECT_THAT(out, testing::AllOf(testing::StartsWith("head"), testing::EndsWith("tail")));
  EXPECT_EQ(out, valid_utf8(out));
}

TEST(WorkerProtocol, BrokenLinesAreRefused) {
  const Strings lines{"",
                      "{}",
                      R"(["Unknown",{}])",
                      R"(["TestBegan",{"position":-1}])",
                      R"(["TestBegan",{"position":4294967296}])",
                      R"(["TestBegan",{"position":"1"}])",
                      R"(["TestEnded",{"result":{"outcome":6}}])",
                      R"(["TestEnded",{"result":{"duration":-1}}])",
                      R"(["TestEnded",{"result":{"duration":1e999}}])",
                      "[\"Warning\",{\"text\":\"\xff\"}]",
                      R"(["Collected",{"cases":[{"id":""}]}])",
                      R"(["Reported",{"test":{"id":")" + std::string(limits::id_bytes + 1, 'x') + R"("}}])",
                      R"(["Warning",{"x":)" + std::string(100, '[') + std::string(100, ']') + "}]"};
  for (const std::string& line : lines) EXPECT_THROW(decode_event(line), Error) << line.substr(0, 60);
}

TEST(WorkerProtocol, BracketsInATextAreNoNesting) {
  const std::string text = "\"\\" + std::string(100, '[');
  EXPECT_EQ(std::get<event::Warning>(decode_event(encode(event::Warning{text}))).text, text);
}

TEST(WorkerProtocol, AServerCannotNameAPidThatMeansManyProcesses) {
  EXPECT_EQ(std::get<server::Forked>(decode_server_event(R"(["Forked",{"pid":12,"spare":[9]}])")).pid, 12);
  EXPECT_THROW(decode_server_event(R"(["Forked",{"pid":0}])"), Error);
  EXPECT_THROW(decode_server_event(R"(["Forked",{"pid":-1}])"), Error);
}

TEST(PythonWorker, TheProbeFindsPackagesWithoutImportingThem) {
  const TempFolder package;
  const TempFolder site;
  make_folders(site.path() / "Big_Torch-2.9.0+rocm.dist-info");
  make_folders(site.path() / "old.style-1.0-py3.9.egg-info");
  make_folders(site.path() / "local.egg-info");
  write_file(site.path() / "local.egg-info/PKG-INFO", "Name: local\nVersion: 3.1a0\n");
  write_file(site.path() / "pytest.py", "raise SystemExit(1)\n");

  const Captured probe =
      capture({.command = PythonWorker(package.path()).facts_command({"python3", "-S"}), .cwd = site.path()});
  ASSERT_TRUE(probe.ok()) << probe.err;
  const PythonFacts facts = decode_python_facts("a banner\n" + probe.out);
  EXPECT_THAT(facts.version, testing::StartsWith("3."));
  EXPECT_TRUE(facts.has_pytest);
  EXPECT_EQ(facts.packages.at("big-torch"), "2.9.0+rocm");
  EXPECT_EQ(facts.packages.at("old-style"), "1.0");
  EXPECT_EQ(facts.packages.at("local"), "3.1a0");
}

}  // namespace
}  // namespace coord::runners
