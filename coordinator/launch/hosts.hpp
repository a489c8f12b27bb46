#pragma once

#include "coordinator/launch/launcher.hpp"

namespace coord::launch {

/// The hosts of `--hosts` and `--host-file`, in order and each once, with ranges spelled out. Throws an
/// `Error` if there are none, or for a name that ssh or a shell could take for something else.
Strings chosen_hosts(const LaunchOptions& options);

}  // namespace coord::launch
