#include "agent/jobs/servers.hpp"

#include <algorithm>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::jobs {
namespace {

constexpr std::size_t servers_kept = 3;

bool same_start(const process::Spawn& a, const process::Spawn& b) {
  return a.command == b.command && a.env == b.env && a.cwd == b.cwd && a.confinement == b.confinement;
}

/// An idle server says nothing, so any news on its socket is of its death.
bool is_usable(const Server& server) {
  pollfd news{.fd = server.control.get(), .events = POLLIN};
  return server.control && ::poll(&news, 1, 0) == 0;
}

}  // namespace

Server& Servers::acquire(const Launch& launch, const JobContext& job_context) {
  // Coverage has to see the lines that run on import.
  const Strings preload = run_.setup.coverage ? Strings{} : launch.preload;
  process::Spawn key =
      job_context.spawn(run_.python.server_command(job_context.start.python, launch.runner, preload));
  const auto found =
      std::ranges::find_if(servers_, [&](const Server& one) { return same_start(one.key, key); });
  if (found == servers_.end()) return servers_.emplace_front(start(std::move(key)));
  servers_.splice(servers_.begin(), servers_, found);
  return servers_.front();
}

Server Servers::start(process::Spawn key) {
  const fs::path log_path = run_.scratch / fmt::format("server-{}-{}.log", slot_, started_++);
  const Fd log(::open(log_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!log) throw Error("cannot write {}: {}", log_path.string(), errno_text());
  process::SocketPair control;
  process::Spawn spawn = key;
  spawn.fds = {
      {STDOUT_FILENO, log.get()}, {STDERR_FILENO, log.get()}, {runners::control_fd, control.theirs.get()}};
  const pid_t pid = supervisor_.spawn(std::move(spawn));
  return {.key = std::move(key), .pid = pid, .control = std::move(control.ours), .log = log_path};
}

void Servers::prune() {
  const std::size_t before = servers_.size();
  servers_.remove_if([](const Server& server) { return !is_usable(server); });
  if (servers_.size() > servers_kept) servers_.resize(servers_kept);
  if (servers_.size() < before) supervisor_.sweep({.spare = spare()});
}

std::vector<pid_t> Servers::spare() const {
  std::vector<pid_t> pids;
  for (const Server& server : servers_) {
    if (!server.control) continue;
    pids.push_back(server.pid);
    pids.insert(pids.end(), server.helpers.begin(), server.helpers.end());
  }
  return pids;
}

const ImportFacts& Servers::learn(const ImportFacts& facts) {
  imports_.add(facts);
  return imports_;
}

bool starts_warm(const Launch& launch) {
  return launch.collects() && !is_native(launch.runner) && !launch.cold;
}

}  // namespace coord::jobs
