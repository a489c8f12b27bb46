#pragma once

#include "common/base/error.hpp"
#include "coordinator/repro/gpus.hpp"
#include "coordinator/repro/invocation.hpp"

namespace coord::repro {

/// This machine, as an agent would set it up for the target. `base` stands for the folder of coord.toml.
JobPlace place_here(const Target& target, const fs::path& base, const fs::path& tmp, Gpus gpus);

/// For an invocation with `selected` tests. Writes the files that the command needs into `folder`.
Strings selecting_command(const Invocation& invocation, const fs::path& folder);

/// Runs those of a job's nodes together on this terminal, and returns when all have ended. Throws an `Error`
/// if one cannot be started.
ExitCode run_in_foreground(const std::vector<Invocation>& invocations);

}  // namespace coord::repro
