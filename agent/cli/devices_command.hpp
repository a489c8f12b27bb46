#pragma once

#include "common/cli/command.hpp"

namespace coord::agent_commands {

/// `coord-agent devices`: what this machine would offer, how that was found, and what is left out.
cli::Command devices_command();

}  // namespace coord::agent_commands
