#pragma once

#include "common/base/files.hpp"
#include "common/cli/command.hpp"
#include "coordinator/suite/value.hpp"

namespace coord::suite {

/// Reads a `[run]` table into `defaults`, over what they hold. Relative paths count from `base`.
void read_run_defaults(const Value& table, const std::vector<cli::OptionGroup>& options, const fs::path& base,
                       cli::Arguments& defaults);

}  // namespace coord::suite
