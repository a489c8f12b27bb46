#include "agent/process/supervisor.hpp"

#include <csignal>

#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::process {

Supervisor::~Supervisor() {
  socket_.close();
  if (process_) process_->wait(Seconds(10));
}

pid_t Supervisor::spawn(Spawn spawn) {
  if (spawn.command.empty()) throw Error("the command is empty");
  const Request request = std::move(spawn);
  // A supervisor may have been killed while its slot was idle, which is no reason to fail a job.
  for (int tries = 0; tries < 2; ++tries) {
    if (!socket_) start();
    const auto spawned = ask<Spawned>(request);
    if (!spawned) continue;
    if (!spawned->failure.empty()) throw Error("{}", spawned->failure);
    spawned_[spawned->pid].reset();
    return spawned->pid;
  }
  throw Error("cannot start {}: its supervisor process died", std::get<Spawn>(request).command.front());
}

Swept Supervisor::sweep(Sweep sweep) {
  return socket_ ? ask<Swept>(std::move(sweep)).value_or(Swept{}) : Swept{};
}

void Supervisor::receive() { next_reply(); }

std::optional<ExitStatus> Supervisor::take_exit(pid_t pid) {
  const auto found = spawned_.find(pid);
  if (found == spawned_.end() || !found->second) return std::nullopt;
  return spawned_.extract(found).mapped();
}

void Supervisor::start() {
  SocketPair sockets;
  ChildOptions options{.command = {this_program, supervisor_role},
                       .fds = {{supervisor_fd, sockets.theirs.get()}}};
  if (!scratch_.empty()) options.command.push_back(scratch_.string());
  process_.emplace(options);
  socket_ = std::move(sockets.ours);
}

template <class Answer>
std::optional<Answer> Supervisor::ask(const Request& request) {
  if (!send_request(socket_.get(), request)) on_supervisor_lost();
  while (socket_) {
    auto reply = next_reply();
    if (reply && std::holds_alternative<Answer>(*reply)) return std::get<Answer>(std::move(*reply));
  }
  return std::nullopt;
}

std::optional<Reply> Supervisor::next_reply() {
  auto reply = receive_reply(socket_.get());
  if (!reply) {
    on_supervisor_lost();
  } else if (const auto* exited = std::get_if<Exited>(&*reply)) {
    spawned_[exited->pid] = ExitStatus{exited->status};
  }
  return reply;
}

void Supervisor::on_supervisor_lost() {
  socket_.close();
  process_.reset();
  for (auto& [pid, status] : spawned_) {
    if (status) continue;
    signal_group(pid, SIGKILL);
    status = ExitStatus{SIGKILL};
  }
}

void signal_group(pid_t leader, int signal) {
  ensure(leader > 1, "a signal goes to one process group");
  ::kill(-leader, signal);
  if (const pid_t group = ::getpgid(leader); group > 0 && group != leader) ::kill(leader, signal);
}

}  // namespace coord::process
