#pragma once

#include <map>
#include <vector>

#include "coordinator/schedule/attempt.hpp"

namespace coord::schedule {

/// Whether the file's earlier tests are quick enough to run again, should a failure be for want of them.
enum class EarlierTests { affordable, too_long };

/// What becomes of a test, or of a file, after one try.
enum class Next {
  settle,  ///< This is its outcome.
  retry,
  repeat,
  run_behind,  ///< Behind the earlier tests of its file, at no cost in retries.
  run_again,   ///< As if this try had not been.
  run_alone,   ///< The same, with its node to itself.
};

/// A test of a job, or with no test, the file itself: its import, its exit, or a whole command.
struct Subject {
  JobId job = 0;
  std::optional<TestIndex> test;

  auto operator<=>(const Subject&) const = default;
};

/// The one place that decides whether something runs again. Each kind of rerun is counted and has a limit,
/// which is why every job comes to an end.
class RerunRules {
 public:
  /// Counts the tries that the record holds.
  RerunRules(const RunRecord& run, int repeat);

  /// For the result of one of the attempt's own tests.
  Next after_test(const Attempt& attempt, TestIndex test, const Result& result, EarlierTests earlier);
  Next after_file_error(const Attempt& attempt);
  Next after_command_passed(JobId job);
  /// For a process that ended without an error, and without running a test.
  Next after_idle_process(JobId job);
  Next after_lost_node(Subject subject);
  Next after_gpu_reset(Subject subject, bool was_alone);

  /// Gives back the retry that a sick GPU has cost.
  void refund(Subject subject);
  bool has_failed(Subject subject) const;
  void forget(JobId job);

 private:
  struct Tally {
    int failures = 0;
    int passes = 0;
    int nodes_lost = 0;  ///< In a row.
    int resets = 0;
    int idle_processes = 0;
  };

  const RunRecord& run_;
  int repeat_;
  std::map<Subject, Tally> tallies_;
};

/// Whether a test's first failure may come of its file's division.
bool lacks_earlier_tests(const RunRecord& run, const Attempt& attempt, TestIndex test, const Result& result);

}  // namespace coord::schedule
