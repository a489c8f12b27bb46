#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command status_command();

}  // namespace coord::commands
