#pragma once

#include <string>

#include "coordinator/terminal/feed.hpp"
#include "coordinator/terminal/progress.hpp"
#include "coordinator/terminal/summary.hpp"

namespace coord::terminal::test {

inline Result failure(std::string message, std::string type = "AssertionError") {
  return {.outcome = Outcome::failed,
          .duration = Seconds(0.25),
          .type = std::move(type),
          .message = std::move(message)};
}

/// A run that a test plays event by event, and what the terminal made of it.
class Scene {
 public:
  explicit Scene(Settings settings = {}) : settings_(settings), feed_(settings) {
    play(event::RunStarted{.id = "r1",
                           .unix_time = Seconds(1000),
                           .cwd = "/ci",
                           .out = "/ci/out",
                           .setup = {.base = "/ci", .root = "test"}});
  }

  void play(const Event& event) {
    printed_ += feed_.on_event(run, event);
    activity_.apply(event);
    run.apply(event);
  }

  void join(std::string name, int gpus = 2, Facts facts = {}) {
    play(event::NodeJoined{
        .node = static_cast<NodeId>(run.nodes.size()),
        .at = now,
        .offer = {.name = std::move(name), .devices = std::vector<Device>(gpus, {.arch = "gfx942"})},
        .facts = std::move(facts)});
  }

  /// Each label is "file" or "file@variant". Forgets what was printed.
  void plan(const Strings& labels) {
    event::Planned planned{.at = now};
    for (const std::string& label : labels) {
      const Strings parts = split(label, '@');
      planned.plan.jobs.push_back(
          {.variant = parts.size() > 1 ? parts[1] : "", .launch = {.file = parts[0]}});
    }
    play(planned);
    printed();
  }

  AttemptId start(JobId job, NodeId node = 0, int gpu = 0) {
    const auto attempt = static_cast<AttemptId>(run.attempts.size());
    play(event::AttemptStarted{
        .attempt = attempt, .at = now, .job = job, .node = node, .lease = {.slot = gpu, .devices = {gpu}}});
    return attempt;
  }

  /// Adds a case to the attempt's job and begins it.
  TestIndex begin(AttemptId attempt, const std::string& name) {
    const JobId job = run.attempts.at(attempt).started.job;
    const auto test = static_cast<TestIndex>(run.jobs[job].cases.size());
    play(
        event::CasesAdded{.job = job, .cases = {{.id = run.plan.jobs[job].file() + "::" + name, .line = 7}}});
    play(event::TestBegan{.attempt = attempt, .at = now, .test = test});
    return test;
  }

  /// Plays the tries of a new test.
  void test(AttemptId attempt, const std::string& name, const std::vector<Result>& tries = {Result{}}) {
    const TestIndex test = begin(attempt, name);
    for (const Result& result : tries) {
      play(event::TestEnded{.job = run.attempts.at(attempt).started.job,
                            .test = test,
                            .attempt = attempt,
                            .at = now,
                            .result = result,
                            .will_rerun = &result != &tries.back()});
    }
  }

  void end(AttemptId attempt, Usage usage = {}) {
    play(event::AttemptEnded{.attempt = attempt, .at = now, .usage = std::move(usage)});
    play(event::JobEnded{run.attempts.at(attempt).started.job});
  }

  void output(AttemptId attempt, std::string_view bytes) { printed_ += feed_.on_output(run, attempt, bytes); }

  /// Since the last call.
  std::string printed() { return std::exchange(printed_, {}); }

  Moment moment(Seconds remaining = never) const { return {run, activity_, now, remaining}; }

  std::string summary(event::RunEnded ended = {}) {
    ended.at = now;
    play(ended);
    printed_ += feed_.finish(run);
    return summary_text(run, analysis::findings_of(run), settings_);
  }

  RunRecord run;
  Seconds now{};

 private:
  Settings settings_;
  Feed feed_;
  Activity activity_;
  std::string printed_;
};

/// One node with two GPUs, and attempt 0 of the first job running on it.
inline Scene started(Settings settings = {}, const Strings& labels = {"a.py"}) {
  Scene scene(settings);
  scene.join("node-1");
  scene.plan(labels);
  scene.start(0);
  return scene;
}

/// Lets a snapshot start on a line of its own.
inline std::string snapshot(std::string_view text) { return std::string(text.substr(1)); }

}  // namespace coord::terminal::test
