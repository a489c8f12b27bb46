#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

cli::Command report_command();

}  // namespace coord::commands
