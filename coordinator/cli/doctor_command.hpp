#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command doctor_command();

}  // namespace coord::commands
