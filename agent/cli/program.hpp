#pragma once

#include "common/cli/command.hpp"

namespace coord::agent_commands {

/// `coord-agent`, with its options and commands.
cli::Command program();

}  // namespace coord::agent_commands
