#pragma once

#include <map>
#include <optional>
#include <string>

#include <sys/types.h>

#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/base/time.hpp"

namespace coord {

/// A status as `waitpid` gives it.
struct ExitStatus {
  int raw = 0;

  bool ok() const { return raw == 0; }
  std::optional<int> code() const;
  std::optional<int> signal() const;
  /// "exited with status 3" or "was killed by SIGSEGV".
  std::string describe() const;
};

enum class Session { shared, own };

struct ChildOptions {
  Strings command;                 ///< Looked up in this process's PATH.
  std::optional<Environment> env;  ///< Default: this process's.
  fs::path cwd;
  std::map<int, int> fds;          ///< The child's number to ours. Standard input defaults to /dev/null.
  Session session = Session::own;  ///< In its own, the terminal's Ctrl-C does not reach it.
};

/// A child process with default signal handling. If it still runs when its owner goes, it is killed.
class Child {
 public:
  /// Throws an `Error` that names the program.
  explicit Child(const ChildOptions& options);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  /// Readable once the child has ended. -1 before Linux 5.3, where callers must ask `wait` now and then.
  int exit_fd() const { return exit_fd_.get(); }
  void signal(int number) const;
  /// Nothing if it still runs after `limit`.
  std::optional<ExitStatus> wait(Seconds limit = never);

 private:
  pid_t pid_ = -1;
  Fd exit_fd_;
  std::optional<ExitStatus> status_;
};

struct Captured {
  std::optional<ExitStatus> status;  ///< Nothing if it was killed for taking too long.
  std::string out;
  std::string err;

  bool ok() const { return status && status->ok(); }
};

/// Runs a command to its end.
Captured capture(ChildOptions options, Seconds limit = never);

}  // namespace coord
