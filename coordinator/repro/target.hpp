#pragma once

#include <optional>
#include <string>

#include "common/cli/command.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::repro {

/// A test, and how it was or would be run.
struct Target {
  std::string id;
  Job job;
  RunSetup setup;
  std::string source;             ///< Where all this comes from, for the user.
  std::optional<Strings> before;  ///< What its process ran before it. Nothing if it has never run.
  std::optional<Lease> lease;
  cli::Arguments offer;  ///< The options that said which GPUs the run's own agents had.

  bool whole_file() const { return id == job.file(); }
};

/// `given` is an id or a file, with "@variant" where that is needed to tell jobs apart. Throws an `Error` if
/// it stands for several.
std::optional<Target> find_in_run(const RunRecord& run, const std::string& given);

/// Those of `coord run`, which a coord.toml may name.
using RunOptions = std::vector<cli::OptionGroup>;

/// Looks in the run that `--run` names, or else in the runs from the newest on and then in coord.toml.
/// Throws an `Error` if the test is nowhere.
Target find_target(const cli::Arguments& arguments, const std::string& label, const RunOptions& run_options);

}  // namespace coord::repro
