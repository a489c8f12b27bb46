#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

/// `coord`, with all of its commands.
cli::Command program();

}  // namespace coord::commands
