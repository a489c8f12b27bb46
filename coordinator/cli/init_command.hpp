#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command init_command();

}  // namespace coord::commands
