#include "agent/process/spawn.hpp"

#include <csignal>
#include <cstring>
#include <utility>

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

/// All that a child needs, made beforehand so that it gets by on system calls.
class Launcher {
 public:
  explicit Launcher(const Spawn& spawn)
      : spawn_(spawn), command_(spawn.command), assignments_(env_assignments(spawn.env)) {
    for (const auto& [theirs, ours] : spawn.fds) fds_[theirs] = spare_copy(ours);
    failure_.writer = spare_copy(failure_.writer.get());
  }

  pid_t start() {
    // Unlike execvpe, this makes the job's own PATH count.
    char** const own_env = std::exchange(environ, env_.data());
    const pid_t pid = spawn_.confinement == devices::Confinement{} ? start_plain() : start_confined();
    environ = own_env;
    std::string reason = pid < 0 ? errno_text() : "";
    failure_.writer.close();
    while (read_some(failure_.reader.get(), reason) == ReadStatus::data) {
    }
    if (!reason.empty()) throw Error("cannot start {}: {}", command_.front(), reason);
    return pid;
  }

 private:
  /// Copying the supervisor's page tables would be much of the cost of a short command.
  pid_t start_plain() const {
    const pid_t pid = ::vfork();
    if (pid == 0) execute();
    return pid;
  }

  pid_t start_confined() const {
    const pid_t pid = ::fork();
    if (pid != 0) return pid;
    try {
      devices::enter(spawn_.confinement);
    } catch (const std::exception& error) {
      fail({error.what()});
    }
    execute();
  }

  [[noreturn]] void execute() const {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setsid();
    if (::chdir(spawn_.cwd.c_str()) != 0) fail({"cannot enter ", spawn_.cwd, ": ", std::strerror(errno)});
    for (const auto& [theirs, ours] : fds_) ::dup2(ours.get(), theirs);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execvp(argv_.front(), argv_.data());
    fail({std::strerror(errno)});
  }

  [[noreturn]] void fail(std::initializer_list<std::string_view> reason) const {
    for (const std::string_view part : reason) write_all(failure_.writer.get(), part);
    ::_exit(127);
  }

  const Spawn& spawn_;
  Strings command_;
  Strings assignments_;
  std::vector<char*> argv_ = null_terminated(command_);
  std::vector<char*> env_ = null_terminated(assignments_);
  std::map<int, Fd> fds_;
  Pipe failure_;  ///< It closes without a word if the program was executed.
};

}  // namespace

pid_t start_process(const Spawn& spawn) { return Launcher(spawn).start(); }

}  // namespace coord::process
