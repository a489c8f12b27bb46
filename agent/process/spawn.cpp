#include "agent/process/spawn.hpp"

#include <csignal>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::process {
namespace {

/// Above every number that a child's descriptors get, so that no `dup2` overwrites the source of the next.
constexpr int lowest_spare_fd = 16;

Fd spare_copy(int fd) { return Fd(::fcntl(fd, F_DUPFD_CLOEXEC, lowest_spare_fd)); }

std::vector<char*> null_terminated(Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void place_fds(const std::map<int, int>& fds) {
  std::map<int, Fd> copies;
  for (const auto& [theirs, ours] : fds) copies[theirs] = spare_copy(ours);
  for (const auto& [theirs, copy] : copies) ::dup2(copy.get(), theirs);
}

[[noreturn]] void become(const Spawn& spawn) {
  ::setsid();
  devices::enter(spawn.confinement);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // Only now, since a change of capabilities clears it.
  if (::chdir(spawn.cwd.c_str()) != 0) throw Error("cannot enter {}: {}", spawn.cwd, errno_text());
  place_fds(spawn.fds);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  Strings command = spawn.command;
  Strings assignments = env_assignments(spawn.env);
  std::vector<char*> env = null_terminated(assignments);
  environ = env.data();  // Unlike execvpe, this makes the job's own PATH count.
  ::execvp(command.front().c_str(), null_terminated(command).data());
  throw Error("{}", errno_text());
}

}  // namespace

pid_t start_process(const Spawn& spawn) {
  Pipe failure;
  failure.writer = spare_copy(failure.writer.get());
  const pid_t pid = ::fork();
  if (pid == 0) {
    try {
      become(spawn);
    } catch (const std::exception& error) {
      write_all(failure.writer.get(), error.what());
    }
    ::_exit(127);
  }
  std::string reason = pid < 0 ? errno_text() : "";
  failure.writer.close();
  read_some(failure.reader.get(), reason);
  if (!reason.empty()) throw Error("cannot start {}: {}", spawn.command.front(), reason);
  return pid;
}

}  // namespace coord::process
