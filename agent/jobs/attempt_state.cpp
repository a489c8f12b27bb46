#include "agent/jobs/attempt_state.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::jobs {

namespace event = runners::event;

AttemptState::AttemptState(const msg::Assign& assign, Seconds now)
    : attempt_(assign.attempt),
      file_(assign.launch.file),
      timeouts_(assign.launch.timeouts),
      asks_(assign.scope == msg::Scope::ask),
      may_continue_(assign.may_continue),
      only_first_(assign.only_first),
      has_own_end_(assign.launch.runner != Runner::pytest),
      exit_counts_(!assign.launch.wrapper.empty() || assign.node_count > 1),
      started_(now),
      phase_began_(now),
      deadline_(now + timeouts_.start) {}

void AttemptState::on_event(runners::WorkerEvent event, Seconds now) {
  // What a worker says once it has been signalled is about the signal, not about its tests.
  if (stopping()) return;
  std::visit([&](auto& chosen) { handle(std::move(chosen), now); }, event);
}

void AttemptState::handle(event::Collected collected, Seconds now) {
  if (phase_ != Phase::collecting) return on_breach("it collected twice", now);
  usage_.startup = now - started_;
  send(msg::Collected{attempt_, std::move(collected.cases), std::move(collected.digest),
                      std::move(collected.skips_matched), collected.max_failures, collected.limit_is_own,
                      std::move(collected.ties), std::move(collected.ids_found),
                      std::move(collected.set_apart), std::move(collected.piece_views)});
  enter(asks_ ? Phase::awaiting_select : Phase::preparing, now);
}

void AttemptState::handle(event::ListFixed fixed, Seconds now) {
  if (!is_before_a_test() || list_size_) return on_breach("it fixed its list out of turn", now);
  list_size_ = only_first_ ? std::min(fixed.count, 1U) : fixed.count;
  if (list_size_ == 0U) await_next_test(now);
  for (const msg::Release& release : std::exchange(early_releases_, {})) grant(release);
}

void AttemptState::handle(event::TestBegan began, Seconds now) {
  if (!is_before_a_test() || began.position != next_position_ || began.position >= list_size_.value_or(0)) {
    return on_breach("it began a test out of turn", now);
  }
  ++next_position_;
  await_teardown_ = began.await_teardown;
  send(msg::TestBegan{attempt_, began.position});
  enter(Phase::testing, now);
}

void AttemptState::handle(event::TestEnded ended, Seconds now) {
  if (phase_ != Phase::testing || ended.position + 1 != next_position_) {
    return on_breach("it ended a test that was not running", now);
  }
  send(msg::TestEnded{attempt_, ended.position, std::move(ended.result), std::move(ended.earlier),
                      ended.await_teardown});
  await_next_test(now);
}

void AttemptState::handle(event::Reported reported, Seconds) {
  send(msg::Reported{attempt_, std::move(reported.test), std::move(reported.result)});
}

void AttemptState::handle(event::Warning warning, Seconds) {
  send(msg::Warning{warning.of_run ? std::nullopt : std::optional(attempt_), std::move(warning.text)});
}

void AttemptState::handle(const event::Imported& imported, Seconds) { usage_.import_facts.add(imported); }

void AttemptState::handle(const event::Listed&, Seconds now) { on_breach("it listed files", now); }

void AttemptState::handle(const event::Refused& refused, Seconds) {
  send(msg::Refused{attempt_, refused.reason});
}

void AttemptState::handle(event::Tied tied, Seconds now) {
  if (phase_ != Phase::collecting) return on_breach("it named ties after it had collected", now);
  send(msg::Tied{attempt_, std::move(tied.ties)});
}

void AttemptState::handle(event::Unshared unshared, Seconds now) {
  send(msg::Warning{.text = std::move(unshared.reason)});
  stop(Stop::unshared, now);
}

void AttemptState::handle(event::SharedTeardown teardown, Seconds) {
  in_shared_teardown_ = teardown.position;
}

void AttemptState::handle(event::WantsMore wants, Seconds now) {
  if (!may_continue_ || !is_before_a_test() || wants.count <= next_position_ ||
      wants.count > list_size_.value_or(0))
    return on_breach("it asked for more tests out of turn", now);
  if (wants.count < list_size_) return effects_.push_back(TokensAreBack{});
  send(msg::WantsMore{attempt_});
  enter(Phase::awaiting_more, now);
}

void AttemptState::handle(event::OtherTestBegan, Seconds now) {
  if (!is_before_a_test()) return on_breach("it began a test out of turn", now);
  enter(Phase::between_tests, now);
}

msg::Ending AttemptState::ending() const {
  if (stop_ == Stop::unshared) return msg::Ending::unshared;
  return stop_ == Stop::cancel ? msg::Ending::interrupted : msg::Ending::ran;
}

void AttemptState::handle(event::SessionEnded ended, Seconds now) {
  if (phase_ == Phase::testing) return on_breach("it ended its session", now);
  if (phase_ == Phase::exiting) return;
  poisoned_ = ended.poisoned;
  enter(Phase::exiting, now);
}

void AttemptState::on_breach(const std::string& what, Seconds now) {
  on_fault(error_result(error_type::crash, fmt::format("the worker went wrong {}: {}", whereabouts(), what)),
           now);
}

void AttemptState::on_fault(Result error, Seconds now) {
  if (stopping()) return;
  fault_ = std::move(error);
  stop(Stop::fault, now);
}

void AttemptState::on_select(Seconds now) {
  if (stopping()) return;
  if (phase_ == Phase::awaiting_select) enter(Phase::preparing, now);
  if (phase_ != Phase::awaiting_more) return;
  list_size_.reset();
  enter(Phase::between_tests, now);
}

void AttemptState::on_release(const msg::Release& release) {
  if (list_size_) {
    grant(release);
  } else {
    early_releases_.push_back(release);
  }
}

void AttemptState::grant(const msg::Release& release) {
  // The worker keeps the test that it has begun and the one after it, or else its first.
  const std::uint32_t spare = *list_size_ - std::min(*list_size_, next_position_ + 1);
  if (stopping() || phase_ == Phase::awaiting_more || spare == 0 ||
      (release.all_or_none && spare < release.count)) {
    send(msg::Released{attempt_, 0});
  } else {
    effects_.emplace_back(TakeTokens{std::min(spare, release.count), release.all_or_none});
  }
}

void AttemptState::on_tokens_taken(std::uint32_t count) {
  *list_size_ -= std::min(count, *list_size_);
  send(msg::Released{attempt_, count});
}

void AttemptState::on_warmup(Seconds warmup) {
  if (phase_ == Phase::collecting && !stopping()) deadline_ = started_ + warmup + timeouts_.start;
}

void AttemptState::on_cancel(Seconds now) {
  constexpr Seconds time_to_exit{1};
  if (stopping() || cancel_at_ != never) return;
  if (phase_ != Phase::finishing && phase_ != Phase::exiting) return stop(Stop::cancel, now);
  cancel_at_ = now + time_to_exit;
}

void AttemptState::on_time(Seconds now) {
  if (!escalation_) {
    if (now >= deadline()) stop(now >= deadline_ ? Stop::timeout : Stop::cancel, now);
  } else if (const auto signal = escalation_->advance(now)) {
    effects_.emplace_back(SendSignal{*signal});
  }
}

void AttemptState::stop(Stop cause, Seconds now) {
  stop_ = cause;
  escalation_.emplace(now, cause == Stop::timeout ? Escalation::Stacks::dump : Escalation::Stacks::skip);
  effects_.emplace_back(SendSignal{escalation_->advance(now).value()});
}

bool AttemptState::needs_evidence(std::optional<ExitStatus> status) const {
  return stop_ == Stop::timeout || verdict(status).has_value();
}

void AttemptState::on_exit(const ExitEvidence& evidence, Seconds now) {
  if (!evidence.stacks.empty()) send(msg::Output{attempt_, evidence.stacks});
  std::optional<Result> result = verdict(evidence.status);
  if (!result) {
    if (stop_ != Stop::timeout) return;
    send(msg::Warning{attempt_, fmt::format("hung at exit, and was stopped after {} (exit_timeout)",
                                            format_duration(timeouts_.exit))});
    return;
  }
  result->text = evidence.stacks;
  result->out = evidence.out;
  result->err = evidence.err;
  if (phase_ == Phase::testing && in_shared_teardown_ == next_position_ - 1)
    result->rerun = Rerun::behind_earlier;
  send(last_word(std::move(*result), now));
}

msg::ToCoordinator AttemptState::last_word(Result error, Seconds now) const {
  if (error.duration == Seconds(0)) error.duration = std::min(now, deadline_) - phase_began_;
  if (phase_ == Phase::testing)
    return msg::TestEnded{attempt_, next_position_ - 1, std::move(error), {}, await_teardown_ + 1};
  return msg::Reported{attempt_, file_case(file_), std::move(error)};
}

Result AttemptState::timeout_error() const {
  const bool at_start = phase_ == Phase::collecting || phase_ == Phase::preparing;
  const bool at_exit = phase_ == Phase::finishing || phase_ == Phase::exiting;
  return error_result(error_type::timeout,
                      fmt::format("timed out after {} {}{}", format_duration(limit()), whereabouts(),
                                  at_start  ? " (start_timeout)"
                                  : at_exit ? " (exit_timeout)"
                                            : ""));
}

std::optional<Result> AttemptState::verdict(std::optional<ExitStatus> status) const {
  const bool tests_are_done = phase_ == Phase::finishing || phase_ == Phase::exiting;
  if (ending() != msg::Ending::ran) return std::nullopt;
  if (stop_ == Stop::fault) return fault_;
  if (stop_ == Stop::timeout)
    return tests_are_done && !exit_counts_ ? std::nullopt : std::optional(timeout_error());
  // A broken GPU context often takes the exit down too. That is the same fault, and it has been reported.
  if (phase_ == Phase::exiting && (poisoned_ || (status && status->ok()))) return std::nullopt;
  return error_result(
      tests_are_done ? error_type::exit : error_type::crash,
      fmt::format("the worker {} {}", status ? status->describe() : "was lost", whereabouts()));
}

void AttemptState::await_next_test(Seconds now) {
  // After its last test a script goes on with code of its own, and a GoogleTest program with its tear-downs.
  // Those can still fail, so a hang there is not yet one at exit.
  const bool is_done = next_position_ >= *list_size_ && !has_own_end_;
  enter(is_done ? Phase::finishing : Phase::between_tests, now);
}

void AttemptState::enter(Phase phase, Seconds now) {
  phase_ = phase;
  phase_began_ = now;
  deadline_ = now + limit();
}

Seconds AttemptState::limit() const {
  switch (phase_) {
    case Phase::collecting:
    case Phase::preparing:
      return timeouts_.start;
    case Phase::testing:
    case Phase::between_tests:
      return timeouts_.test;
    case Phase::finishing:
    case Phase::exiting:
      return timeouts_.exit;
    case Phase::awaiting_select:
    case Phase::awaiting_more:
      break;
  }
  return never;
}

std::string_view AttemptState::whereabouts() const {
  switch (phase_) {
    case Phase::collecting:
      return "during import and collection";
    case Phase::awaiting_select:
    case Phase::preparing:
      return "before the first test";
    case Phase::testing:
      return "during the test";
    case Phase::between_tests:
    case Phase::awaiting_more:
      return "outside any test";
    case Phase::finishing:
    case Phase::exiting:
      break;
  }
  return "at exit";
}

}  // namespace coord::jobs
