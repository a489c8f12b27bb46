#include <algorithm>
#include <array>
#include <csignal>
#include <set>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "agent/process/descendants.hpp"
#include "agent/process/spawn.hpp"
#include "agent/process/supervisor.hpp"
#include "common/base/error.hpp"
#include "common/base/signals.hpp"

namespace coord::process {
namespace {

/// Freeing hundreds of gigabytes of pinned memory takes a dying process many seconds.
constexpr Seconds kill_patience{20};
/// A process that its dying parent hands over comes without a signal.
constexpr Seconds recount_period{0.1};

class SupervisorLoop {
 public:
  void serve() {
    std::array fds{pollfd{.fd = supervisor_fd, .events = POLLIN},
                   pollfd{.fd = signals_.fd(), .events = POLLIN}};
    while (::poll(fds.data(), fds.size(), -1) >= 0 || errno == EINTR) {
      if (fds[1].revents != 0) reap();
      if (fds[0].revents != 0 && !answer_request()) break;
    }
    sweep({});
  }

 private:
  bool answer_request() {
    std::vector<Fd> fds;
    const auto request = receive_request(supervisor_fd, fds);
    if (!request) return false;
    const Overloaded answer{[&](const Spawn& wanted) -> Reply { return spawn(wanted); },
                            [&](const Sweep& wanted) -> Reply { return sweep(wanted); }};
    return send_reply(supervisor_fd, std::visit(answer, *request));
  }

  Spawned spawn(const Spawn& wanted) {
    try {
      return {.pid = *spawned_.insert(start_process(wanted)).first};
    } catch (const Error& error) {
      return {.failure = error.what()};
    }
  }

  /// Only the supervisor's own children are signalled: their ids cannot be reused before it reaps them. Their
  /// children then become its own.
  Swept sweep(const Sweep& wanted) {
    Swept swept;
    std::vector<pid_t> left = strays(wanted);
    for (const Seconds end = monotonic_now() + wanted.grace; !left.empty() && await_news(end);) {
      left = strays(wanted);
    }
    swept.killed = describe_processes(left);
    for (const Seconds end = monotonic_now() + kill_patience; !left.empty(); left = strays(wanted)) {
      for (const pid_t pid : left) ::kill(pid, SIGKILL);
      if (!await_news(end)) break;
    }
    swept.stuck = describe_processes(left);
    stuck_.insert(left.begin(), left.end());
    return swept;
  }

  std::vector<pid_t> strays(const Sweep& wanted) {
    if (!reap()) return {};
    std::vector<pid_t> children = own_children();
    std::erase_if(children, [&](pid_t pid) {
      return stuck_.contains(pid) || std::ranges::count(wanted.spare, pid) > 0;
    });
    return children;
  }

  /// False once `deadline` has passed.
  bool await_news(Seconds deadline) {
    const Seconds left = deadline - monotonic_now();
    if (left <= Seconds(0)) return false;
    pollfd ended{.fd = signals_.fd(), .events = POLLIN};
    ::poll(&ended, 1, poll_timeout(std::min(left, recount_period)));
    return true;
  }

  /// Whether any child is left.
  bool reap() {
    signals_.take();
    for (;;) {
      int status = 0;
      const pid_t pid = ::waitpid(-1, &status, WNOHANG | __WALL);
      if (pid <= 0) return pid == 0;
      stuck_.erase(pid);
      if (spawned_.erase(pid) > 0) send_reply(supervisor_fd, Exited{.pid = pid, .status = status});
    }
  }

  // A service manager signals all processes at once. This one must outlast the others, so it drops these.
  SignalPipe signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE};
  std::set<pid_t> spawned_;
  std::set<pid_t> stuck_;  ///< Killed, reported, and not waited for again.
};

}  // namespace

int supervisor_main(const Strings& arguments) {
  ::prctl(PR_SET_NAME, "coord-supervise");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::fcntl(supervisor_fd, F_SETFD, FD_CLOEXEC);
  SupervisorLoop().serve();
  std::error_code ignored;
  for (const std::string& scratch : arguments) fs::remove_all(scratch, ignored);
  return 0;
}

}  // namespace coord::process
