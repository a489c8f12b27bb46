#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command repro_command();

}  // namespace coord::commands
