#pragma once

#include "agent/runners/worker_protocol.hpp"
#include "common/base/child.hpp"

/// What the worker of a compiled program does differently as one rank under a launcher.
namespace coord::runners {

/// Gets the descriptors of a worker from the agent's `socket`, and goes on as `native_worker_main`.
int native_rank_main(const std::string& socket);

/// Sends this process's output to the pipe in its folder, if there is one.
void use_rank_log(const WorkerRequest& request);

/// Notes how its program died. The agent sees only the launcher's status, which does not say of which rank.
void leave_last_word(const WorkerRequest& request, ExitStatus status);

}  // namespace coord::runners
