#pragma once

#include <map>
#include <optional>

#include "agent/process/keeper_protocol.hpp"
#include "common/base/child.hpp"

namespace coord::process {

/// This very program, even if its file has been replaced since it started.
inline constexpr const char* this_program = "/proc/self/exe";
/// The first argument that makes `coord-agent` call `keeper_main`.
inline constexpr const char* keeper_role = "--as-keeper";

/// A small subreaper process that stands above all that a slot starts. A daemon that leaves its parent and
/// its session still ends up as the keeper's child, so it can be named and killed, and nothing else is. The
/// keeper kills them all when its owner goes, by `kill -9` too. It starts on demand. For one thread only.
class Keeper {
 public:
  /// The keeper removes `scratch`, if given, as its last act.
  explicit Keeper(fs::path scratch = {}) : scratch_(std::move(scratch)) {}
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  ~Keeper();

  /// Throws an `Error` that names the program.
  pid_t spawn(Spawn spawn);
  Swept sweep(Sweep sweep);

  /// Readable when there is something to `receive`; -1 while no keeper runs.
  int fd() const { return socket_.get(); }
  void receive();
  /// The status of a spawned process, once its end has been received. It is given only once.
  std::optional<ExitStatus> take_exit(pid_t pid);

 private:
  void start();
  template <class Answer>
  std::optional<Answer> ask(const Request& request);
  std::optional<Reply> next_reply();
  void on_keeper_lost();

  fs::path scratch_;
  std::optional<Child> process_;
  Fd socket_;
  std::map<pid_t, std::optional<ExitStatus>> spawned_;
};

/// Signals the process group that `leader` started, and `leader` itself if it has left that.
void signal_group(pid_t leader, int signal);

/// The keeper's own main function. `arguments` are those after `keeper_role`.
int keeper_main(const Strings& arguments);

}  // namespace coord::process
