#include "agent/jobs/worker.hpp"

#include <array>
#include <csignal>

#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::jobs {

Worker::Worker(AttemptPoller& poller, const RunContext& run, Servers& servers, const Launch& launch,
               const JobContext& job_context, const runners::WorkerRequest& request)
    : poller_(poller),
      folder_(request.folder),
      is_python_(!is_native(launch.runner)),
      started_(poller.now()),
      tokens_(::eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!tokens_) throw Error("cannot make an eventfd: {}", errno_text());
  process::SocketPair channel;
  channel_ = std::move(channel.ours);
  set_nonblocking(channel_.get());
  write(runners::encode(request));

  const int log = poller.log_fd();
  if (starts_warm(launch)) {
    server_ = &servers.acquire(launch, job_context);
    // If the server is gone, the supervisor is about to say so.
    runners::request_fork(server_->control.get(), {channel.theirs.get(), tokens_.get(), log});
    return;
  }
  process::Spawn spawn = job_context.spawn(is_python_ ? run.python.worker_command(job_context.start.python)
                                                      : Strings{process::this_program, native_role});
  spawn.fds = {{STDOUT_FILENO, log},
               {STDERR_FILENO, log},
               {runners::channel_fd, channel.theirs.get()},
               {runners::tokens_fd, tokens_.get()}};
  pid_ = poller.supervisor().spawn(std::move(spawn));
}

Worker::~Worker() {
  if (!status_) abandon();
}

void Worker::write(std::string_view line) {
  unsent_ += line;
  flush();
}

void Worker::flush() {
  const ssize_t sent = ::send(channel_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, sent);
  } else if (errno != EAGAIN) {
    unsent_.clear();
  }
}

void Worker::wait(Seconds deadline) {
  const auto channel_events = static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT);
  std::array fds{pollfd{.fd = channel_.get(), .events = channel_events},
                 pollfd{.fd = server_ != nullptr ? server_->control.get() : -1, .events = POLLIN}};
  poller_.watch_process(pid_);
  poller_.wait(deadline, fds);
  poller_.watch_process(0);
  if ((fds[0].revents & POLLOUT) != 0) flush();
  if ((fds[0].revents & ~POLLOUT) != 0) read_channel();
  if (fds[1].revents != 0) read_server();
  if (status_) return;
  status_ = poller_.supervisor().take_exit(server_ != nullptr ? server_->pid : pid_);
  if (status_ && server_ != nullptr) abandon();
}

bool Worker::read_channel() {
  if (!channel_) return false;
  std::string bytes;
  const ReadStatus status = read_some(channel_.get(), bytes);
  if (status == ReadStatus::closed) channel_.close();
  lines_.feed(bytes);
  return status == ReadStatus::data;
}

std::optional<runners::WorkerEvent> Worker::next_event() {
  try {
    const auto line = lines_.next();
    return line ? std::optional(runners::decode_event(*line)) : std::nullopt;
  } catch (const Error&) {
    channel_.close();
    lines_ = {};
    throw;
  }
}

void Worker::read_server() {
  std::string bytes;
  // The supervisor gives the status of a server that has died.
  if (read_some(server_->control.get(), bytes) == ReadStatus::closed) return server_->control.close();
  server_->lines.feed(bytes);
  try {
    while (const auto line = server_->lines.next()) on_server_event(runners::decode_server_event(*line));
  } catch (const Error&) {
    abandon();
  }
}

void Worker::on_server_event(const runners::ServerEvent& event) {
  if (const auto* forked = std::get_if<runners::server::Forked>(&event)) {
    if (forked->pid <= 1) throw Error("the server named no process");
    warmup_ = poller_.now() - started_;
    pid_ = forked->pid;
    server_->helpers = forked->spare;
    return;
  }
  const auto& exited = std::get<runners::server::Exited>(event);
  server_->helpers = exited.spare;
  status_ = ExitStatus{exited.status};
  if (server_signalled_) server_->control.close();
}

void Worker::signal(int number) {
  if (status_) return;
  // A server that hangs in an import stands for the worker that it has yet to fork.
  server_signalled_ = server_signalled_ || pid_ == 0;
  const pid_t target = pid_ != 0 ? pid_ : server_->pid;
  if (number != runners::dump_signal) return process::signal_group(target, number);
  // SIGINT comes next, and makes pytest put away what the test has printed.
  output_at_timeout_ = read_test_output();
  if (is_python_) ::kill(target, number);
}

std::uint32_t Worker::take_tokens(const TakeTokens& wanted) {
  std::uint32_t taken = 0;
  for (eventfd_t token = 0; taken < wanted.count && ::eventfd_read(tokens_.get(), &token) == 0;) ++taken;
  if (!wanted.all_or_none || taken == wanted.count) return taken;
  // If the worker has found none meanwhile, it asks for more and is told so. One that cannot ask stops early,
  // and the rest of its list is queued again.
  ::eventfd_write(tokens_.get(), taken);
  return 0;
}

void Worker::abandon() {
  if (pid_ != 0) process::signal_group(pid_, SIGKILL);
  if (server_ == nullptr) return;
  if (!status_) process::signal_group(server_->pid, SIGKILL);
  server_->control.close();
}

ExitEvidence Worker::read_test_output() const {
  constexpr std::size_t last_log_bytes = std::size_t{16} << 10U;
  return {
      .out = file_excerpt(folder_ / runners::stdout_file) + valid_utf8(poller_.log().last(last_log_bytes)),
      .err = file_excerpt(folder_ / runners::stderr_file)};
}

ExitEvidence Worker::evidence() const {
  ExitEvidence evidence = output_at_timeout_ ? *output_at_timeout_ : read_test_output();
  evidence.status = status_;
  evidence.stacks = file_excerpt(folder_ / runners::stacks_file);
  if (pid_ == 0) evidence.err = file_excerpt(server_->log);
  return evidence;
}

}  // namespace coord::jobs
