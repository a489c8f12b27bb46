#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command bisect_command();

}  // namespace coord::commands
