#pragma once

#include "common/cli/command.hpp"

namespace coord::agent_commands {

/// `coord-agent env`: the variables that limit a process to some GPUs. `coord repro` reads them.
cli::Command env_command();

}  // namespace coord::agent_commands
