#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command keygen_command();
cli::Command nodes_command();

}  // namespace coord::commands
