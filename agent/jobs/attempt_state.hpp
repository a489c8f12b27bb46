#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "agent/jobs/escalation.hpp"
#include "agent/runners/worker_protocol.hpp"
#include "common/base/child.hpp"
#include "common/model/messages.hpp"

namespace coord::jobs {

struct SendSignal {
  int number = 0;
};

/// Take up to `count` of the worker's tokens, and tell the coordinator how many that was.
struct TakeTokens {
  std::uint32_t count = 0;
  bool all_or_none = false;
};

/// Tell the worker to try for its next token again.
struct TokensAreBack {};

using Effect = std::variant<msg::ToCoordinator, SendSignal, TakeTokens, TokensAreBack>;

/// What is left of a worker.
struct ExitEvidence {
  std::optional<ExitStatus> status;  ///< Nothing if it outlived SIGKILL.
  std::string stacks;
  std::string out;
  std::string err;
};

/// The clocks and the verdict of one attempt whose worker names its tests. Events and a time go in, effects
/// come out. Whatever the worker does, a test that began gets one result unless the attempt is cancelled.
class AttemptState {
 public:
  AttemptState(const msg::Assign& assign, Seconds now);

  void on_event(runners::WorkerEvent event, Seconds now);
  /// The worker broke the protocol.
  void on_breach(const std::string& what, Seconds now);
  /// Stops the worker, whose last result is this error.
  void on_fault(Result error, Seconds now);
  void on_select(Seconds now);
  void on_release(const msg::Release& release);
  void on_tokens_taken(std::uint32_t count);
  /// A worker that is on its way out gets a moment, since its tests must run again if its exit is not seen.
  /// How long it has waited for its server so far. `start_timeout` counts anew for each step of that.
  void on_warmup(Seconds warmup);
  void on_cancel(Seconds now);
  /// Call it after the events that have arrived, and no later than `deadline()`.
  void on_time(Seconds now);
  /// The last event.
  void on_exit(const ExitEvidence& evidence, Seconds now);

  std::vector<Effect> take_effects() { return std::exchange(effects_, {}); }
  Seconds deadline() const { return escalation_ ? escalation_->deadline() : std::min(deadline_, cancel_at_); }
  /// Whether it is being stopped from outside.
  bool stopping() const { return escalation_.has_value(); }
  /// Its worker will not die, so do not wait for that.
  bool gave_up() const { return escalation_ && escalation_->exhausted(); }
  msg::Ending ending() const;
  /// Whether `on_exit` would have a use for stacks and output.
  bool needs_evidence(std::optional<ExitStatus> status) const;
  const Usage& usage() const { return usage_; }

  /// Such as "during the test".
  std::string_view whereabouts() const;
  /// What it says once `deadline()` has passed.
  Result timeout_error() const;
  /// Makes an error that ends the attempt the result of the running test, or else of the file.
  msg::ToCoordinator last_word(Result error, Seconds now) const;

 private:
  enum class Phase {
    collecting,
    awaiting_select,
    preparing,
    testing,
    between_tests,
    awaiting_more,
    finishing,
    exiting
  };
  enum class Stop { none, cancel, unshared, timeout, fault };

  void handle(runners::event::Collected collected, Seconds now);
  void handle(runners::event::ListFixed fixed, Seconds now);
  void handle(runners::event::TestBegan began, Seconds now);
  void handle(runners::event::TestEnded ended, Seconds now);
  void handle(runners::event::Reported reported, Seconds now);
  void handle(runners::event::Warning warning, Seconds now);
  void handle(const runners::event::Imported& imported, Seconds now);
  void handle(const runners::event::Listed& listed, Seconds now);
  void handle(const runners::event::Refused& refused, Seconds now);
  void handle(runners::event::SessionEnded ended, Seconds now);
  void handle(runners::event::Tied tied, Seconds now);
  void handle(runners::event::Unshared unshared, Seconds now);
  void handle(runners::event::SharedTeardown teardown, Seconds now);
  void handle(runners::event::WantsMore wants, Seconds now);
  void handle(runners::event::OtherTestBegan began, Seconds now);

  void handle(const runners::event::Failing& /*failing*/, Seconds /*now*/) {}
  void enter(Phase phase, Seconds now);
  bool is_before_a_test() const { return phase_ == Phase::preparing || phase_ == Phase::between_tests; }
  void await_next_test(Seconds now);
  void stop(Stop cause, Seconds now);
  void grant(const msg::Release& release);
  Seconds limit() const;
  std::optional<Result> verdict(std::optional<ExitStatus> status) const;
  void send(msg::ToCoordinator message) { effects_.emplace_back(std::move(message)); }

  AttemptId attempt_;
  std::string file_;
  Timeouts timeouts_;
  bool asks_;
  bool may_continue_;
  bool only_first_;
  bool has_own_end_;
  bool exit_counts_;  ///< A wrapper's status is part of the verdict, so it must be seen.

  Seconds started_;
  Phase phase_ = Phase::collecting;
  Seconds phase_began_;
  Seconds deadline_;
  Seconds cancel_at_ = never;
  std::optional<std::uint32_t> list_size_;  ///< Without the tail that was released.
  std::uint32_t next_position_ = 0;
  std::vector<msg::Release> early_releases_;
  std::optional<std::uint32_t> in_shared_teardown_;  ///< The position of the last test that got there.
  std::uint32_t await_teardown_ = 0;                 ///< As the running test began.
  bool poisoned_ = false;

  Stop stop_ = Stop::none;
  Result fault_;
  std::optional<Escalation> escalation_;
  Usage usage_;
  std::vector<Effect> effects_;
};

}  // namespace coord::jobs
