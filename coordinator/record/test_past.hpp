#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"

namespace coord {

/// An earlier run. Its fields are empty where the history no longer knows them, or never did.
struct PastRun {
  std::optional<Seconds> unix_time;
  std::string id;
  std::string commit;
  COORD_FIELDS(unix_time, id, commit)
};

/// Counts the runs in which a test ran. One in which it was skipped is not among them.
struct PastTally {
  int runs = 0;
  int failed = 0;
  int flaky = 0;  ///< It passed after a failed try.
  COORD_FIELDS(runs, failed, flaky)
};

/// What the history knew of a test before a run.
struct TestPast {
  PastTally tally;                                 ///< No runs if the test is new to the history.
  std::map<std::string, PastTally> architectures;  ///< "" stands for no GPU.
  std::map<std::string, int> nodes;                ///< In how many runs a try failed on each.

  // The rest is about the architectures on which it fails now, unless it has never run on those.

  std::optional<PastRun> failing_since;  ///< Set if it failed in its last run: the first of those in a row.
  int failing_runs = 0;                  ///< How many they are.
  /// Set if it has lately passed on a retry, or has more than once failed and then passed in the next run.
  std::optional<PastRun> flaky_since;
  std::optional<PastRun> last_passed;
  std::optional<PastRun> last_failed;  ///< In any try.
  COORD_FIELDS(tally, architectures, nodes, failing_since, failing_runs, flaky_since, last_passed,
               last_failed)
};

/// "2026-03-01 (commit 1a2b3c4d5e)".
std::string describe_run(const PastRun& run);

/// "failing since 2026-03-01 (commit 1a2b3c4d5e), 3 runs in a row; last passed ...". One line.
std::string describe_past(const TestPast& past);

/// "node-1 (3), node-2 (1); gfx942 (4 of 20 runs), sm_90 (0 of 20 runs)". Empty if it never failed.
std::string describe_failure_places(const TestPast& past);

}  // namespace coord
