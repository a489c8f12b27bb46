#include "agent/devices/helper_process.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::devices {

HelperProcess::HelperProcess(const char* role, const Environment& env) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Error("cannot make a socket pair: {}", errno_text());
  socket_ = Fd(ends[0]);
  const Fd theirs(ends[1]);
  // Vendors' libraries print what they like.
  const Fd nowhere(::open("/dev/null", O_WRONLY | O_CLOEXEC));
  child_.emplace(ChildOptions{
      .command = {"/proc/self/exe", role},
      .env = env,
      .fds = {{STDOUT_FILENO, nowhere.get()}, {STDERR_FILENO, nowhere.get()}, {helper_fd, theirs.get()}}});
}

void HelperProcess::send(std::string_view bytes) const {
  ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::optional<std::string> HelperProcess::receive(Seconds deadline, int stop_fd) {
  while (!contains(unread_, "\n")) {
    if (has_ended_) return std::nullopt;
    std::array fds{pollfd{.fd = socket_.get(), .events = POLLIN}, pollfd{.fd = stop_fd, .events = POLLIN}};
    const int ready = ::poll(fds.data(), fds.size(), poll_timeout(deadline - monotonic_now()));
    if (ready == 0 || fds[1].revents != 0) return std::nullopt;
    if (fds[0].revents != 0) has_ended_ = read_some(socket_.get(), unread_) == ReadStatus::closed;
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

void HelperProcess::close_input() const { ::shutdown(socket_.get(), SHUT_WR); }

std::optional<ExitStatus> HelperProcess::finish() {
  constexpr Seconds grace{5};  // A driver takes its time to free what a process held.
  close_input();
  const auto status = child_->wait(grace);
  child_->signal(SIGKILL);
  return status;
}

void become_helper() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::fcntl(helper_fd, F_SETFD, FD_CLOEXEC);
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
}

}  // namespace coord::devices
