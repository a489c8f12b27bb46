#pragma once

#include <vector>

#include <sys/types.h>

#include "common/base/text.hpp"

namespace coord::process {

/// The children of this process, which must have only one thread. None if /proc counts in another namespace.
std::vector<pid_t> own_children();

/// "sleep 1000 (pid 4711)" for each.
Strings describe_processes(const std::vector<pid_t>& pids);

/// Process 1 inherits every orphan of its container and gets no default signal handling. If this is that
/// process, it forks: the child returns, and the parent reaps, passes signals on and exits as the child does.
void fork_if_init();

}  // namespace coord::process
