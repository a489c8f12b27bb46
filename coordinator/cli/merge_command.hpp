#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command merge_command();

}  // namespace coord::commands
