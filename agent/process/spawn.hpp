#pragma once

#include "agent/process/supervisor_protocol.hpp"

namespace coord::process {

/// Forks and executes, and returns once that has worked. The child dies with its caller, which must have only
/// one thread. Throws an `Error` that names the program.
pid_t start_process(const Spawn& spawn);

}  // namespace coord::process
