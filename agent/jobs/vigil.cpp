#include "agent/jobs/vigil.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <unistd.h>

#include "agent/jobs/escalation.hpp"
#include "agent/jobs/node_faults.hpp"

namespace coord::jobs {
namespace {

const Result* result_in(const msg::ToCoordinator& message) {
  const Result* result = nullptr;
  if (const auto* ended = std::get_if<msg::TestEnded>(&message)) result = &ended->result;
  if (const auto* reported = std::get_if<msg::Reported>(&message)) result = &reported->result;
  return result;
}

}  // namespace

Vigil::Vigil(process::Keeper& keeper, Inbox& inbox, Outbox& outbox, std::optional<AttemptId> attempt)
    : keeper_(keeper), inbox_(inbox), outbox_(outbox), attempt_(attempt), cancelled_(inbox.closed()) {
  ::fcntl(pipe_.reader.get(), F_SETFL, O_NONBLOCK);
}

void Vigil::wait(Seconds deadline, std::span<pollfd> others) {
  enum : std::size_t { log_index, inbox_index, keeper_index, others_index };
  std::vector<pollfd> fds{{.fd = pipe_.reader.get(), .events = POLLIN},
                          {.fd = inbox_.fd(), .events = POLLIN},
                          {.fd = keeper_.fd(), .events = POLLIN}};
  fds.insert(fds.end(), others.begin(), others.end());
  ::poll(fds.data(), fds.size(), poll_timeout(std::min(deadline, next_sample_) - now()));
  std::copy(fds.begin() + others_index, fds.end(), others.begin());

  if (fds[log_index].revents != 0) read_log();
  if (fds[inbox_index].revents != 0) read_inbox();
  if (fds[keeper_index].revents != 0) keeper_.receive();
  if (now() >= next_sample_) sample_devices();
}

void Vigil::pause(Seconds time) {
  for (const Seconds end = now() + time; !cancelled_ && now() < end;) wait(end);
}

runners::CommandEnd Vigil::run(process::Spawn spawn, Seconds timeout) {
  spawn.fds.try_emplace(STDOUT_FILENO, log_fd());
  spawn.fds.try_emplace(STDERR_FILENO, log_fd());
  const Seconds started = now();
  const pid_t pid = keeper_.spawn(std::move(spawn));
  std::optional<ExitStatus> status;
  std::optional<Escalation> escalation;
  while (!status && !(escalation && escalation->exhausted())) {
    if (!escalation && (cancelled_ || now() >= started + timeout))
      escalation.emplace(now(), Escalation::Stacks::skip);
    if (const auto signal = escalation ? escalation->advance(now()) : std::nullopt)
      process::signal_group(pid, *signal);
    wait(escalation ? escalation->deadline() : started + timeout);
    status = keeper_.take_exit(pid);
  }
  if (escalation) ::kill(-pid, SIGKILL);
  const Seconds duration = std::min(now() - started, timeout);
  drain_log();
  return {.status = escalation ? std::nullopt : status, .duration = duration, .output = log_.excerpt()};
}

void Vigil::send(msg::ToCoordinator message) {
  // If the device or the machine is to blame, the coordinator must know that before it judges the result.
  const Result* result = result_in(message);
  if (result != nullptr && is_red(result->outcome)) {
    sample_devices();
    if (auto fault = scratch_ ? node_fault_behind(*result, *scratch_) : std::nullopt)
      stalled_ += outbox_.send(msg::Unfit{.reason = std::move(*fault)});
  } else if (result != nullptr && result->outcome != Outcome::passed && tenancy_ != nullptr) {
    tenancy_->notice_resets();  // A test that finds no GPU may skip itself.
  }
  stalled_ += outbox_.send(std::move(message));
}

void Vigil::watch(devices::Tenancy* tenancy) {
  tenancy_ = tenancy != nullptr && tenancy->watched() ? tenancy : nullptr;
  next_sample_ = tenancy_ != nullptr ? now() + devices::Tenancy::sample_period : never;
}

void Vigil::sample_devices() {
  if (tenancy_ == nullptr) return;
  tenancy_->sample();
  next_sample_ = now() + devices::Tenancy::sample_period;
}

void Vigil::drain_log() {
  constexpr int reads_of_largest_pipe = 16;
  for (int reads = 0; reads < reads_of_largest_pipe && read_log();) ++reads;
}

void Vigil::finish_log() {
  drain_log();
  send_output(log_.rest());
}

bool Vigil::read_log() {
  std::string bytes;
  if (read_some(pipe_.reader.get(), bytes) != ReadStatus::data) return false;
  send_output(log_.add(bytes));
  return true;
}

void Vigil::send_output(std::string_view bytes) {
  for (std::size_t start = 0; attempt_ && start < bytes.size(); start += limits::chunk_bytes) {
    send(msg::Output{*attempt_, std::string(bytes.substr(start, limits::chunk_bytes))});
  }
}

void Vigil::read_inbox() {
  for (msg::ToAgent& note : inbox_.take_notes(attempt_)) {
    if (std::holds_alternative<msg::Cancel>(note)) {
      cancelled_ = true;
    } else if (!std::holds_alternative<msg::Recall>(note)) {  // An attempt that has started goes on.
      notes_.push_back(std::move(note));
    }
  }
  cancelled_ = cancelled_ || inbox_.closed();
}

}  // namespace coord::jobs
