#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command list_command();
cli::Command plan_command();

}  // namespace coord::commands
