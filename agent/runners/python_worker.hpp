#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <sys/types.h>

#include "agent/runners/worker_protocol.hpp"
#include "common/base/files.hpp"

/// How Python workers are started. Either kind then speaks worker_protocol.hpp, for any task of Python.
///
/// A cold worker is `worker_command()`, started with `channel_fd` and `tokens_fd`.
///
/// A warm server is `server_command()`, started with one end of a Unix stream socket as `control_fd`, in the
/// environment and the working folder of its jobs. Those, the interpreter, the runner and `preload` are its
/// key; arguments may differ from job to job. It serves one job at a time, and ends when the socket closes.
/// There is no need to wait for it to come up:
///
///     agent                 server
///     request_fork()  ->                 and the `WorkerRequest` on the job's channel, in any order
///                     <-    Forked+      the last one holds
///                     <-    Exited
///
/// If the socket closes instead, the server has died, and its own standard output and error say why.
/// What it has to say about `preload` comes as a `Warning` of its first job.
namespace coord::runners {

inline constexpr int control_fd = 3;

/// The embedded Python package, written out.
class PythonWorker {
 public:
  /// The first call for a command writes it into `folder`, which must outlive all workers, or throws an
  /// `Error`.
  explicit PythonWorker(const fs::path& folder);

  Strings worker_command(const Strings& python) const;
  /// For a worker that connects to `socket`, as one rank of a group.
  Strings rank_command(const Strings& python, const fs::path& socket) const;
  Strings server_command(const Strings& python, Runner runner, const Strings& preload) const;
  /// Prints one line for `decode_python_facts`. Run it in the suite's root and environment.
  Strings facts_command(const Strings& python) const;

 private:
  Strings command(const Strings& python, const char* role) const;

  void write_once() const;

  fs::path script_;
  mutable bool is_written_ = false;
};

/// What a forked worker gets. The caller closes its own copies of the worker's ends afterwards.
struct JobFds {
  int channel = -1;
  int tokens = -1;
  int log = -1;  ///< For standard output and error.
};

/// Sends one byte and the descriptors, by SCM_RIGHTS. False if the server is gone.
bool request_fork(int control, const JobFds& fds);

namespace server {

/// A server keeps stages below it that have loaded a conftest.py or slow modules. While one loads, it stands
/// for the worker; `Forked` then comes again.
struct Forked {
  pid_t pid = 0;             ///< It leads a process group of its own.
  std::vector<pid_t> spare;  ///< The server and its helpers. Whatever else is in the slot is the job's.
  COORD_FIELDS(pid, spare)
};

/// The worker has been reaped. What it left running has gone to the nearest subreaper.
struct Exited {
  int status = 0;  ///< As `waitpid` gives it.
  std::vector<pid_t> spare;
  Seconds cpu{};
  std::uint64_t peak_memory_bytes = 0;
  COORD_FIELDS(status, spare, cpu, peak_memory_bytes)
};

}  // namespace server

using ServerEvent = std::variant<server::Forked, server::Exited>;

/// Takes a line from a `LineBuffer`. Throws an `Error` if it breaks the protocol.
ServerEvent decode_server_event(std::string_view line);

struct PythonFacts {
  std::string version;     ///< "3.12.1".
  std::string executable;  ///< Absolute.
  /// Versions by name, in lower case and with `-` for `_` and `.`.
  std::map<std::string, std::string> packages;
  bool has_pytest = false;
  bool has_coverage = false;
  COORD_FIELDS(version, executable, packages, has_pytest, has_coverage)
};

/// Reads the last line of the probe's output. Throws an `Error`.
PythonFacts decode_python_facts(std::string_view output);

}  // namespace coord::runners
