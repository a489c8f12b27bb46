#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <sys/types.h>

#include "agent/devices/confinement.hpp"
#include "common/base/environment.hpp"
#include "common/base/fd.hpp"
#include "common/base/time.hpp"

/// What an agent and its supervisors say to each other, on a Unix stream socket.
namespace coord::process {

inline constexpr int supervisor_fd = 3;

/// Starts a process in a session of its own. The answer is `Spawned`, and `Exited` follows a success.
struct Spawn {
  Strings command;  ///< Looked up in the PATH of `env`.
  Environment env;
  std::string cwd;
  devices::Confinement confinement;
  std::map<int, int> fds;  ///< The child's number to ours. Standard input is /dev/null.
  COORD_FIELDS(command, env, cwd, confinement, fds)
};

/// Kills all that runs below the supervisor, except `spare` and what runs below those. The answer is `Swept`.
struct Sweep {
  std::vector<pid_t> spare;
  Seconds grace{};  ///< For processes that are about to end by themselves.
  COORD_FIELDS(spare, grace)
};

struct Spawned {
  pid_t pid = 0;
  std::string failure;
  COORD_FIELDS(pid, failure)
};

struct Exited {
  pid_t pid = 0;
  int status = 0;
  COORD_FIELDS(pid, status)
};

/// Processes by their command line and id.
struct Swept {
  Strings killed;
  Strings stuck;  ///< These outlived SIGKILL.
  COORD_FIELDS(killed, stuck)
};

using Request = std::variant<Spawn, Sweep>;
using Reply = std::variant<Spawned, Exited, Swept>;

/// The descriptors of a `Spawn` travel with it. False if the other end is gone.
bool send_request(int socket, const Request& request);
bool send_reply(int socket, const Reply& reply);

/// Both wait for a whole message, and give nothing if the other end is gone. `owned` keeps the descriptors
/// that a `Spawn` then names.
std::optional<Request> receive_request(int socket, std::vector<Fd>& owned);
std::optional<Reply> receive_reply(int socket);

/// Both ends close on exec.
struct SocketPair {
  SocketPair();

  Fd ours;
  Fd theirs;
};

}  // namespace coord::process
