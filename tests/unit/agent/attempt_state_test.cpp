#include "agent/jobs/attempt_state.hpp"

#include <csignal>
#include <random>

#include <gmock/gmock.h>

#include "common/base/error.hpp"
#include "common/base/signals.hpp"

namespace coord::jobs {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
namespace event = runners::event;

constexpr ExitStatus clean_exit{0};
constexpr ExitStatus exit_with_one{1 << 8};
constexpr ExitStatus segfault{SIGSEGV};

std::string spell(const Result& result) {
  return is_red(result.outcome) ? result.type + ": " + result.message : "passed";
}

std::string spell(const msg::ToCoordinator& message) {
  const Overloaded text{
      [](const msg::Collected&) { return std::string("collected"); },
      [](const msg::TestBegan& began) { return fmt::format("began {}", began.position); },
      [](const msg::TestEnded& ended) { return fmt::format("{} {}", ended.position, spell(ended.result)); },
      [](const msg::Reported& reported) { return reported.test.id + " " + spell(reported.result); },
      [](const msg::Released& released) { return fmt::format("released {}", released.count); },
      [](const msg::WantsMore&) { return std::string("wants more"); },
      [](const msg::Warning& warning) { return "warning: " + warning.text; },
      [](const msg::Output& output) { return "output: " + output.bytes; },
      [](const auto&) { return std::string("unexpected"); }};
  return std::visit(text, message);
}

std::string spell_effect(const Effect& effect) {
  const Overloaded text{[](const msg::ToCoordinator& message) { return spell(message); },
                        [](SendSignal signal) {
                          return signal.number == runners::dump_signal ? "dump" : signal_name(signal.number);
                        },
                        [](TokensAreBack) { return std::string("tokens are back"); },
                        [](TakeTokens wanted) { return fmt::format("take {}", wanted.count); }};
  return std::visit(text, effect);
}

/// An attempt on a clock of its own, with 100 s to start, 10 s for a test and 20 s to exit.
struct Scenario {
  explicit Scenario(msg::Scope scope = msg::Scope::all, Runner runner = Runner::pytest)
      : state({.launch = {.runner = runner,
                          .file = "f.py",
                          .timeouts = {Seconds(10), Seconds(100), Seconds(20)}},
               .scope = scope,
               .may_continue = true},
              now) {}

  void hear(runners::WorkerEvent event) { state.on_event(std::move(event), now); }
  void exit(ExitStatus status) { state.on_exit({.status = status}, now); }
  void wait(double seconds) { state.on_time(now += Seconds(seconds)); }

  /// Collects `count` tests and passes the first `passes`, and forgets the effects.
  void run(std::uint32_t count, std::uint32_t passes) {
    hear(event::Collected{});
    hear(event::ListFixed{count});
    for (std::uint32_t position = 0; position < passes; ++position) {
      hear(event::TestBegan{position});
      hear(event::TestEnded{position});
    }
    effects();
  }

  Strings effects() {
    Strings texts;
    for (const Effect& effect : state.take_effects()) texts.push_back(spell_effect(effect));
    return texts;
  }

  Seconds now{};
  AttemptState state;
};

TEST(AttemptState, ACleanRunPassesOnWhatTheWorkerSaysAndAddsNothing) {
  Scenario attempt;
  attempt.wait(3);
  for (const runners::WorkerEvent& event :
       std::vector<runners::WorkerEvent>{event::Collected{}, event::ListFixed{1}, event::TestBegan{0},
                                         event::TestEnded{0}, event::SessionEnded{}}) {
    attempt.hear(event);
  }
  attempt.exit(clean_exit);
  EXPECT_THAT(attempt.effects(), ElementsAre("collected", "began 0", "0 passed"));
  EXPECT_EQ(attempt.state.usage().startup, Seconds(3));
}

TEST(AttemptState, AWorkerThatWantsMoreWaitsWithoutALimitAndReleasesNothingMeanwhile) {
  Scenario attempt;
  attempt.run(2, 1);
  attempt.hear(event::WantsMore{2});
  attempt.wait(1000);
  attempt.state.on_release({.count = 1});
  attempt.state.on_select(attempt.now);
  attempt.state.on_release({.count = 2});
  EXPECT_THAT(attempt.effects(), ElementsAre("wants more", "released 0"));
  attempt.hear(event::ListFixed{6});
  attempt.hear(event::TestBegan{1});
  EXPECT_THAT(attempt.effects(), ElementsAre("take 2", "began 1"));
}

TEST(AttemptState, AWorkerThatMissedTokensWhileTheyWereBorrowedKeepsItsList) {
  Scenario attempt;
  attempt.run(5, 1);
  attempt.hear(event::WantsMore{2});
  EXPECT_THAT(attempt.effects(), ElementsAre("tokens are back"));
}

TEST(AttemptState, AnExitInATestIsThatTestsCrashWhateverTheStatus) {
  for (const ExitStatus status : {clean_exit, exit_with_one, segfault}) {
    Scenario attempt;
    attempt.run(3, 1);
    attempt.hear(event::TestBegan{1});
    attempt.exit(status);
    EXPECT_THAT(attempt.effects(),
                ElementsAre("began 1", "1 crash: the worker " + status.describe() + " during the test"));
  }
}

TEST(AttemptState, ACrashOutsideATestIsAnErrorOnTheFile) {
  Scenario importing;
  importing.exit(clean_exit);
  EXPECT_THAT(importing.effects(),
              ElementsAre("f.py crash: the worker exited with status 0 during import and collection"));

  Scenario between;
  between.run(2, 1);
  between.exit(segfault);
  EXPECT_THAT(between.effects(),
              ElementsAre("f.py crash: the worker was killed by SIGSEGV outside any test"));

  Scenario exiting;
  exiting.run(1, 1);
  exiting.hear(event::SessionEnded{});
  exiting.exit(segfault);
  EXPECT_THAT(exiting.effects(), ElementsAre("f.py exit: the worker was killed by SIGSEGV at exit"));
}

TEST(AttemptState, APoisonedWorkerMayDieAtExit) {
  Scenario attempt;
  attempt.run(3, 1);
  attempt.hear(event::SessionEnded{.poisoned = true});
  attempt.exit(segfault);
  EXPECT_THAT(attempt.effects(), IsEmpty());
}

TEST(AttemptState, AHangingTestGetsEverySignalInTurnAndIsThenGivenUp) {
  Scenario attempt;
  attempt.run(2, 0);
  attempt.hear(event::TestBegan{0});
  attempt.wait(9.9);
  EXPECT_THAT(attempt.effects(), ElementsAre("began 0"));
  while (!attempt.state.gave_up()) attempt.state.on_time(attempt.now = attempt.state.deadline());
  attempt.state.on_exit({}, attempt.now);
  EXPECT_THAT(attempt.effects(), ElementsAre("dump", "SIGINT", "SIGTERM", "SIGKILL",
                                             "0 timeout: timed out after 10.0s during the test"));
}

TEST(AttemptState, ATestThatSwallowsTheInterruptHasStillTimedOut) {
  Scenario attempt;
  attempt.run(1, 0);
  attempt.hear(event::TestBegan{0});
  attempt.wait(10);
  attempt.hear(event::TestEnded{0});
  attempt.hear(event::SessionEnded{});
  attempt.exit(clean_exit);
  EXPECT_THAT(attempt.effects(), ElementsAre("began 0", "dump", testing::StartsWith("0 timeout")));
}

TEST(AttemptState, AHangAtExitIsAWarningWithTheStacksInTheLog) {
  Scenario attempt;
  attempt.run(1, 1);
  attempt.hear(event::SessionEnded{});
  attempt.wait(20);
  attempt.state.on_exit({.status = ExitStatus{SIGINT}, .stacks = "stacks"}, attempt.now);
  EXPECT_THAT(attempt.effects(),
              ElementsAre("dump", "output: stacks", testing::StartsWith("warning: hung at exit")));
}

TEST(AttemptState, AScriptThatHangsAfterItsLastTestIsRed) {
  Scenario attempt(msg::Scope::all, Runner::script);
  attempt.run(1, 1);
  attempt.wait(10);
  attempt.exit(ExitStatus{SIGINT});
  EXPECT_THAT(attempt.effects(), ElementsAre("dump", testing::StartsWith("f.py timeout")));
}

TEST(AttemptState, WaitingForSelectHasNoDeadline) {
  Scenario attempt(msg::Scope::ask);
  EXPECT_EQ(attempt.state.deadline(), Seconds(100));
  attempt.hear(event::Collected{});
  EXPECT_EQ(attempt.state.deadline(), never);
  attempt.state.on_select(Seconds(5000));
  EXPECT_EQ(attempt.state.deadline(), Seconds(5100));
}

TEST(AttemptState, ACancelledTestGetsNoResult) {
  Scenario attempt;
  attempt.run(2, 0);
  attempt.hear(event::TestBegan{0});
  attempt.state.on_cancel(attempt.now);
  attempt.exit(ExitStatus{SIGINT});
  EXPECT_THAT(attempt.effects(), ElementsAre("began 0", "SIGINT"));
  EXPECT_EQ(attempt.state.ending(), msg::Ending::interrupted);
}

TEST(AttemptState, ACancelLetsAWorkerThatIsExitingEndByItself) {
  Scenario quick;
  quick.run(1, 1);
  quick.state.on_cancel(quick.now);
  quick.hear(event::SessionEnded{});
  quick.exit(clean_exit);
  EXPECT_THAT(quick.effects(), IsEmpty());
  EXPECT_EQ(quick.state.ending(), msg::Ending::ran);

  Scenario slow;
  slow.run(1, 1);
  slow.state.on_cancel(slow.now);
  slow.wait(1);
  EXPECT_THAT(slow.effects(), ElementsAre("SIGINT"));
  EXPECT_EQ(slow.state.ending(), msg::Ending::interrupted);
}

TEST(AttemptState, AnEarlyReleaseWaitsForTheList) {
  Scenario attempt;
  attempt.hear(event::Collected{});
  attempt.state.on_release({.count = 9});
  EXPECT_THAT(attempt.effects(), ElementsAre("collected"));
  attempt.hear(event::ListFixed{5});
  attempt.state.on_tokens_taken(4);
  EXPECT_THAT(attempt.effects(), ElementsAre("take 4", "released 4"));
}

TEST(AttemptState, AReleaseSparesTheRunningTestAndTheNext) {
  Scenario attempt;
  attempt.run(5, 1);
  attempt.hear(event::TestBegan{1});
  attempt.state.on_release({.count = 3, .all_or_none = true});
  attempt.state.on_release({.count = 3});
  EXPECT_THAT(attempt.effects(), ElementsAre("began 1", "released 0", "take 2"));
}

TEST(AttemptState, AWorkerThatBeginsAReleasedTestIsStopped) {
  Scenario attempt;
  attempt.run(2, 1);
  attempt.state.on_tokens_taken(1);
  attempt.hear(event::TestBegan{1});
  attempt.exit(clean_exit);
  EXPECT_THAT(attempt.effects(), ElementsAre("released 1", "SIGINT", testing::StartsWith("f.py crash")));
}

TEST(AttemptState, WhateverAWorkerSaysEachTestThatBeganEndsOnceAndNoCrashIsSilent) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](unsigned bound) { return static_cast<std::uint32_t>(random() % bound); };
    std::vector<runners::WorkerEvent> events{event::Collected{}, event::ListFixed{3}};
    for (std::uint32_t position = 0; position < 3; ++position) {
      events.insert(events.end(), {event::TestBegan{position}, event::TestEnded{position}});
    }
    events.emplace_back(event::SessionEnded{});

    Scenario attempt;
    for (const runners::WorkerEvent& event : std::span(events).first(below(events.size() + 1))) {
      attempt.hear(below(10) == 0 ? events[below(events.size())] : event);
      attempt.wait(below(15) == 0 ? 11 : 1);
    }
    attempt.exit(segfault);

    std::vector<std::uint32_t> begun;
    std::vector<std::uint32_t> ended;
    bool told = false;
    for (const Effect& effect : attempt.state.take_effects()) {
      const auto* message = std::get_if<msg::ToCoordinator>(&effect);
      if (const auto* began = std::get_if<msg::TestBegan>(message)) begun.push_back(began->position);
      if (const auto* result = std::get_if<msg::TestEnded>(message)) ended.push_back(result->position);
      told = told || contains(spell_effect(effect), ": ");
    }
    ASSERT_EQ(begun, ended) << "seed " << seed;
    ASSERT_TRUE(told) << "seed " << seed;
  }
}

}  // namespace
}  // namespace coord::jobs
