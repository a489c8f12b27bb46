#pragma once

#include <optional>
#include <string>

#include "coordinator/record/run_record.hpp"
#include "coordinator/suite/suite.hpp"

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
  std::string place;     ///< Of the try that `before` and `lease` are about.
  std::optional<Result> failure;
  Plan plan;  ///< With only the jobs of its process, of which the first leads the session.

  bool whole_file() const { return id == job.file(); }
};

/// `given` is an id or a file, with "@variant" where that is needed to tell jobs apart. Throws an `Error` if
/// it stands for several.
std::optional<Target> find_in_run(const RunRecord& run, const std::string& given);

/// The offer options that say which GPUs there are.
cli::Rows device_rows();

struct Search {
  fs::path state;
  std::optional<std::string> run;
  Strings profiles;
  std::function<suite::Suite()> load_suite;
  bool wants_failure = false;  ///< Pass over the runs in which the test did not fail.
};

/// Looks in the run that is named, or else in the runs from the newest on and then in the suite. Throws an
/// `Error` if the test is nowhere.
Target find_target(const Search& search, const std::string& label);

}  // namespace coord::repro
