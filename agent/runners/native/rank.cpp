#include "agent/runners/native/rank.hpp"

#include <cstdlib>

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/runners/native/worker.hpp"
#include "common/base/files.hpp"

namespace coord::runners {
namespace {

/// A copy of `fd` that is out of the way of a worker's own descriptors.
int copy_above_tokens(int fd) { return ::fcntl(fd, F_DUPFD, tokens_fd + 1); }

}  // namespace

int native_rank_main(const std::string& socket) {
  // MPICH's launcher hands the program a descriptor, which may have one of those numbers.
  if (const auto pmi = parse_integer(env_value("PMI_FD").value_or("")); pmi == channel_fd || pmi == tokens_fd)
    ::setenv("PMI_FD", std::to_string(copy_above_tokens(static_cast<int>(*pmi))).c_str(), 1);

  const Fd channel(copy_above_tokens(Fd(::socket(AF_UNIX, SOCK_STREAM, 0)).get()));
  const Fd tokens(copy_above_tokens(Fd(::eventfd(0, EFD_SEMAPHORE | EFD_NONBLOCK)).get()));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket.copy(address.sun_path, sizeof address.sun_path - 1);
  if (::connect(channel.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    fmt::print(stderr, "coord-agent: cannot reach the agent at {}: {}\n", socket, errno_text());
    return 1;
  }
  for (const auto& [fd, number] :
       {std::pair(channel.get(), channel_fd), std::pair(tokens.get(), tokens_fd)}) {
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    ::dup2(fd, number);
  }
  return native_worker_main();
}

void use_rank_log(const WorkerRequest& request) {
  const Fd log(::open((fs::path(request.folder) / rank_log_file).c_str(), O_WRONLY | O_CLOEXEC));
  if (!log) return;
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
}

void leave_last_word(const WorkerRequest& request, ExitStatus status) {
  if (!status.ok())
    write_file(fs::path(request.folder) / stacks_file, "the program " + status.describe() + "\n");
}

}  // namespace coord::runners
