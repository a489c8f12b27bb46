#pragma once

#include "common/base/files.hpp"
#include "common/cli/options.hpp"
#include "coordinator/suite/config/value.hpp"

namespace coord::suite {

/// A path from `base`, or from the home folder if it starts with `~/`.
std::string read_path(const Value& value, const fs::path& base);

/// Reads a `[run]` table into `defaults`, over what they hold. Relative paths count from `base`.
void read_run_defaults(const Value& table, const cli::Rows& options, const fs::path& base,
                       cli::Arguments& defaults);

}  // namespace coord::suite
