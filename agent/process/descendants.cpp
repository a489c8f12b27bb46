#include "agent/process/descendants.hpp"

#include <csignal>

#include <sys/wait.h>
#include <unistd.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::process {
namespace {

std::string proc_file(pid_t pid, std::string_view name) {
  return try_read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

/// For kernels built without /proc/PID/task/PID/children.
std::vector<pid_t> search_children(pid_t parent) {
  std::vector<pid_t> children;
  const std::string line = fmt::format("\nPPid:\t{}\n", parent);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/proc", ignored)) {
    const auto pid = parse_integer(entry.path().filename().string());
    if (pid && contains(proc_file(*pid, "status"), line)) children.push_back(*pid);
  }
  return children;
}

std::string command_line_of(pid_t pid) {
  constexpr std::size_t longest = 120;
  // Reading `cmdline` takes a lock that a process stuck in a driver may hold.
  const bool waits_in_kernel = contains(proc_file(pid, "status"), "State:\tD");
  std::string words = waits_in_kernel ? "" : join(split(proc_file(pid, "cmdline"), '\0'), " ");
  if (trim(words).empty()) words = proc_file(pid, "comm");
  return printable(valid_utf8(first_line(trim(words)).substr(0, longest)));
}

[[noreturn]] void act_as_init(pid_t child, const sigset_t& signals) {
  for (;;) {
    const int signal = ::sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD) ::kill(child, signal);
    ExitStatus status;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status.raw, WNOHANG)) > 0;) {
      if (pid == child) ::_exit(status.code() ? *status.code() : 128 + status.signal().value_or(0));
    }
  }
}

}  // namespace

std::vector<pid_t> own_children() {
  const pid_t self = ::getpid();
  std::error_code ignored;
  if (fs::read_symlink("/proc/self", ignored) != std::to_string(self)) return {};
  const auto listed = try_read_file(fmt::format("/proc/self/task/{}/children", self));
  if (!listed) return search_children(self);
  std::vector<pid_t> children;
  for (const std::string& word : split(*listed, ' ')) {
    if (const auto pid = parse_integer(word)) children.push_back(*pid);
  }
  return children;
}

Strings describe_processes(const std::vector<pid_t>& pids) {
  Strings names;
  for (const pid_t pid : pids) names.push_back(fmt::format("{} (pid {})", command_line_of(pid), pid));
  return names;
}

void fork_if_init() {
  if (::getpid() != 1) return;
  sigset_t signals;
  sigset_t before;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT}) ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, &before);
  const pid_t child = ::fork();
  if (child > 0) act_as_init(child, signals);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace coord::process
