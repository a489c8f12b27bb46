#pragma once

#include "common/base/files.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::commands {

/// What `--baseline` names: a run in `state`, an output folder, or a JUnit file. `root` and `arguments` are
/// those of the run that is compared with it. Throws an `Error` if it is none of these, or has no test that
/// ran.
Baseline read_baseline(const cli::RawValue& option, const fs::path& state, const fs::path& root,
                       const cli::Arguments& arguments);

/// Throws an `Error` if the names alone show that the baseline is not of the suite with these files.
void require_same_suite(const Baseline& baseline, const Strings& files);

}  // namespace coord::commands
