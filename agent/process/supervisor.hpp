#pragma once

#include <map>
#include <optional>

#include "agent/process/supervisor_protocol.hpp"
#include "common/base/child.hpp"

namespace coord::process {

/// This very program, even if its file has been replaced since it started.
inline constexpr const char* this_program = "/proc/self/exe";
/// The first argument that makes `coord-agent` call `supervisor_main`.
inline constexpr const char* supervisor_role = "--as-supervisor";

/// A small subreaper process that stands above all that a slot starts. A daemon that leaves its parent and
/// its session still ends up as the supervisor's child, so it can be named and killed, and nothing else is.
/// The supervisor kills them all when its owner goes, by `kill -9` too. It starts on demand. For one thread
/// only.
class Supervisor {
 public:
  /// The supervisor removes `scratch`, if given, before it exits.
  explicit Supervisor(fs::path scratch = {}) : scratch_(std::move(scratch)) {}
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Starts it before the first demand, without waiting for it.
  void start();
  /// Throws an `Error` that names the program.
  pid_t spawn(Spawn spawn);
  Swept sweep(Sweep sweep);

  /// Readable when there is something to `receive`; -1 while no supervisor runs.
  int fd() const { return socket_.get(); }
  void receive();
  /// The status of a spawned process, once its end has been received. It is given only once.
  std::optional<ExitStatus> take_exit(pid_t pid);

 private:
  template <class Answer>
  std::optional<Answer> ask(const Request& request);
  std::optional<Reply> next_reply();
  void on_supervisor_lost();

  fs::path scratch_;
  std::optional<Child> process_;
  Fd socket_;
  std::map<pid_t, std::optional<ExitStatus>> spawned_;
};

/// Signals the process group that `leader` started, and `leader` itself if it has left that.
void signal_group(pid_t leader, int signal);

/// The supervisor's own main function. `arguments` are those after `supervisor_role`.
int supervisor_main(const Strings& arguments);

}  // namespace coord::process
