#pragma once

#include "common/cli/command.hpp"

namespace coord::commands {

/// `coord history`, with `show`, `import` and `export`.
cli::Command history_command();

}  // namespace coord::commands
