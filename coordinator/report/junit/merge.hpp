#pragma once

#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "coordinator/report/junit/junit_writer.hpp"

namespace coord::report {

enum class Shards { complete, any };

struct MergeOptions {
  std::vector<fs::path> inputs;  ///< Files, or folders to search for `*.xml`.
  fs::path out;
  Locations locations = Locations::omit;
  Shards shards = Shards::complete;
};

struct Merged {
  std::size_t files = 0;
  Tally tally;
  bool of_shards = false;
  bool nothing_to_run = false;  ///< No input had a test that could run, and no shard is missing.
  Strings refusals;  ///< One line for each broken file or wrong shard. With any, nothing is written.
  Strings losses;    ///< One line for each cut file with tests that ran in no shard. The report has them.
};

/// Joins JUnit reports into one, holding a single input in memory at a time.
Merged merge_reports(const MergeOptions& options);

}  // namespace coord::report
