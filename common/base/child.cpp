#include "common/base/child.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/signals.hpp"

namespace coord {
namespace {

constexpr long pidfd_open_call = 434;  // The same on every architecture; older headers lack it.

std::vector<char*> c_strings(Strings& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// What `posix_spawn` does between fork and exec.
class SpawnSetup {
 public:
  explicit SpawnSetup(const ChildOptions& options) {
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    const int session = options.session == Session::own ? POSIX_SPAWN_SETSID : 0;
    ::posix_spawnattr_setflags(&attributes,
                               static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | session));

    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (const auto& [theirs, ours] : options.fds) {
      // Copy from above every target, or one dup2 could overwrite the source of the next.
      const Fd& copy = copies_.emplace_back(::fcntl(ours, F_DUPFD_CLOEXEC, options.fds.rbegin()->first + 1));
      ::posix_spawn_file_actions_adddup2(&actions, copy.get(), theirs);
    }
  }
  SpawnSetup(const SpawnSetup&) = delete;
  SpawnSetup& operator=(const SpawnSetup&) = delete;
  ~SpawnSetup() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }

  posix_spawnattr_t attributes{};
  posix_spawn_file_actions_t actions{};

 private:
  std::vector<Fd> copies_;
};

}  // namespace

std::optional<int> ExitStatus::code() const {
  return WIFEXITED(raw) ? std::optional(WEXITSTATUS(raw)) : std::nullopt;
}

std::optional<int> ExitStatus::signal() const {
  return WIFSIGNALED(raw) ? std::optional(WTERMSIG(raw)) : std::nullopt;
}

std::string ExitStatus::describe() const {
  if (const auto number = signal()) return "was killed by " + signal_name(*number);
  return fmt::format("exited with status {}", WEXITSTATUS(raw));
}

Child::Child(const ChildOptions& options) {
  Strings command = options.command;
  ensure(!command.empty(), "a command names a program");
  // posix_spawn can change folder only from glibc 2.29 on.
  if (!options.cwd.empty()) {
    command.insert(command.begin(), {"/bin/sh", "-c", R"(cd -- "$0" && exec "$@")", options.cwd.string()});
  }
  Strings env = env_assignments(options.env ? *options.env : own_environment());
  const SpawnSetup setup(options);
  errno = ::posix_spawnp(&pid_, command[0].c_str(), &setup.actions, &setup.attributes,
                         c_strings(command).data(), c_strings(env).data());
  if (errno != 0) throw Error("cannot start {}: {}", options.command[0], errno_text());
  exit_fd_ = Fd(static_cast<int>(::syscall(pidfd_open_call, pid_, 0)));
}

Child::~Child() {
  signal(SIGKILL);
  wait(Seconds(2));  // Bounded: a process stuck in a driver survives SIGKILL.
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

std::optional<ExitStatus> Child::wait(Seconds limit) {
  const Seconds deadline = monotonic_now() + limit;
  while (!status_) {
    int raw = 0;
    if (::waitpid(pid_, &raw, WNOHANG) != 0) {
      status_ = ExitStatus{raw};
      break;
    }
    const Seconds left = deadline - monotonic_now();
    if (left <= Seconds(0)) break;
    pollfd ended{.fd = exit_fd_.get(), .events = POLLIN};
    ::poll(&ended, 1, poll_timeout(exit_fd_ ? left : std::min(left, Seconds(0.01))));
  }
  return status_;
}

Captured capture(ChildOptions options, Seconds limit) {
  const Seconds deadline = monotonic_now() + limit;
  Pipe out;
  Pipe err;
  options.fds[STDOUT_FILENO] = out.writer.get();
  options.fds[STDERR_FILENO] = err.writer.get();
  Child child(options);
  out.writer.close();
  err.writer.close();

  Captured result;
  std::array streams{pollfd{.fd = out.reader.get(), .events = POLLIN},
                     pollfd{.fd = err.reader.get(), .events = POLLIN}};
  const std::array texts{&result.out, &result.err};
  while ((streams[0].fd >= 0 || streams[1].fd >= 0) && monotonic_now() < deadline) {
    if (::poll(streams.data(), streams.size(), poll_timeout(deadline - monotonic_now())) <= 0) continue;
    for (std::size_t i = 0; i < streams.size(); ++i) {
      if (streams[i].revents != 0 && read_some(streams[i].fd, *texts[i]) == ReadStatus::closed)
        streams[i].fd = -1;
    }
  }
  result.status = child.wait(deadline - monotonic_now());
  return result;
}

}  // namespace coord
