#include "agent/jobs/attempt_poller.hpp"

#include <algorithm>
#include <csignal>

#include <fcntl.h>
#include <unistd.h>

#include "agent/jobs/escalation.hpp"
#include "agent/jobs/node_faults.hpp"

namespace coord::jobs {
namespace {

constexpr Seconds first_sample_period{0.02};

const Result* result_in(const msg::ToCoordinator& message) {
  const Result* result = nullptr;
  if (const auto* ended = std::get_if<msg::TestEnded>(&message)) result = &ended->result;
  if (const auto* reported = std::get_if<msg::Reported>(&message)) result = &reported->result;
  return result;
}

}  // namespace

AttemptPoller::AttemptPoller(process::Supervisor& supervisor, Inbox& inbox, Outbox& outbox,
                             std::optional<AttemptId> attempt)
    : supervisor_(supervisor), inbox_(inbox), outbox_(outbox), attempt_(attempt), cancelled_(inbox.closed()) {
  ::fcntl(pipe_.reader.get(), F_SETFL, O_NONBLOCK);
}

void AttemptPoller::wait(Seconds deadline, std::span<pollfd> others) {
  enum : std::size_t { log_index, inbox_index, supervisor_index, others_index };
  std::vector<pollfd> fds{{.fd = pipe_.reader.get(), .events = POLLIN},
                          {.fd = inbox_.fd(), .events = POLLIN},
                          {.fd = supervisor_.fd(), .events = POLLIN}};
  fds.insert(fds.end(), others.begin(), others.end());
  ::poll(fds.data(), fds.size(), poll_timeout(std::min(deadline, next_sample_) - now()));
  std::copy(fds.begin() + others_index, fds.end(), others.begin());

  if (fds[log_index].revents != 0) read_log();
  if (fds[inbox_index].revents != 0) read_inbox();
  if (fds[supervisor_index].revents != 0) supervisor_.receive();
  if (now() >= next_sample_) sample_devices();
}

void AttemptPoller::pause(Seconds time) {
  for (const Seconds end = now() + time; !cancelled_ && now() < end;) wait(end);
}

runners::CommandEnd AttemptPoller::run(process::Spawn spawn, Seconds timeout) {
  spawn.fds.try_emplace(STDOUT_FILENO, log_fd());
  spawn.fds.try_emplace(STDERR_FILENO, log_fd());
  const Seconds started = now();
  command_deadline_ = started + timeout;
  const pid_t pid = supervisor_.spawn(std::move(spawn));
  watch_process(pid);
  std::optional<ExitStatus> status;
  std::optional<Escalation> escalation;
  while (!status && !(escalation && escalation->exhausted())) {
    if (!escalation && (cancelled_ || now() >= command_deadline_))
      escalation.emplace(now(), Escalation::Stacks::skip);
    if (const auto signal = escalation ? escalation->advance(now()) : std::nullopt)
      process::signal_group(pid, *signal);
    wait(escalation ? escalation->deadline() : command_deadline_);
    status = supervisor_.take_exit(pid);
  }
  watch_process(0);
  if (escalation) ::kill(-pid, SIGKILL);
  const Seconds duration = std::min(now(), command_deadline_) - started;
  drain_log();
  return {.status = escalation ? std::nullopt : status, .duration = duration, .output = log_.excerpt()};
}

bool AttemptPoller::wait_for_end_of_log() {
  pipe_.writer.close();
  drain_log();
  while (pipe_.reader && !cancelled_ && now() < command_deadline_) wait(command_deadline_);
  return !pipe_.reader;
}

void AttemptPoller::send(msg::ToCoordinator message) {
  // If the device or the machine is to blame, the coordinator must know that before it judges the result.
  const Result* result = result_in(message);
  if (result != nullptr && is_red(result->outcome)) {
    sample_devices();
    if (auto fault = scratch_ ? node_fault_behind(*result, *scratch_) : std::nullopt)
      stalled_ += outbox_.send(msg::Unfit{.reason = std::move(*fault)});
  } else if (result != nullptr && result->outcome != Outcome::passed && device_use_ != nullptr) {
    device_use_->notice_resets();  // A test that finds no GPU may skip itself.
  }
  if (std::holds_alternative<msg::Collected>(message)) restart_measuring();
  stalled_ += outbox_.send(std::move(message));
}

void AttemptPoller::watch(devices::DeviceUse* device_use) {
  device_use_ = device_use != nullptr && device_use->watched() ? device_use : nullptr;
  restart_measuring();
}

void AttemptPoller::restart_measuring() {
  sampled_since_ = now();
  next_sample_ = device_use_ != nullptr ? sampled_since_ + first_sample_period : never;
  meter_.restart();
  if (device_use_ != nullptr) device_use_->restart_busy_time();
}

void AttemptPoller::sample_devices() {
  if (device_use_ == nullptr) return;
  device_use_->sample();
  if (process_ != 0) meter_.sample(process_, monotonic_now());
  // More often at first, or the peak of a short job would go unseen.
  next_sample_ = now() + std::clamp((now() - sampled_since_) / 4, first_sample_period,
                                    devices::DeviceUse::sample_period);
}

void AttemptPoller::drain_log() {
  constexpr int reads_of_largest_pipe = 16;
  for (int reads = 0; reads < reads_of_largest_pipe && read_log();) ++reads;
}

void AttemptPoller::finish_log() {
  drain_log();
  send_output(log_.rest());
}

bool AttemptPoller::read_log() {
  std::string bytes;
  const ReadStatus status = read_some(pipe_.reader.get(), bytes);
  if (status == ReadStatus::closed) pipe_.reader.close();
  if (status != ReadStatus::data) return false;
  if (const auto left = tap_ ? tap_(bytes) : std::nullopt) command_deadline_ = now() + *left;
  send_output(log_.add(bytes));
  return true;
}

void AttemptPoller::send_output(std::string_view bytes, const std::string& source) {
  for (std::size_t start = 0; attempt_ && start < bytes.size(); start += limits::chunk_bytes) {
    send(msg::Output{*attempt_, std::string(bytes.substr(start, limits::chunk_bytes)),
                     source.empty() ? log_source_ : source});
  }
}

void AttemptPoller::read_inbox() {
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
