#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command run_command();
cli::Command resume_command();

}  // namespace coord::commands
