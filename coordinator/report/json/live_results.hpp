#pragma once

#include <vector>

#include "common/base/files.hpp"
#include "coordinator/record/run_record.hpp"
#include "coordinator/report/json/json_text.hpp"

namespace coord::report {

inline constexpr const char* live_results_name = "live.jsonl";

/// live.jsonl: the results as they come, for a program that follows the file. docs/reports.md has its lines.
/// Whatever writes throws an `Error` that names the file.
class LiveResults {
 public:
  /// Replaces the file in the run's output folder, and starts with what `run` has so far.
  explicit LiveResults(const RunRecord& run);

  /// Call it just before `run` applies `event`.
  void note(const Event& event);
  /// Writes what has come since the last call. Do so after the journal, so that a crash undoes no line.
  void flush();
  /// For a run that has ended, once its reports are written.
  void finish();

 private:
  void add_start();
  void add_test(JobId job, TestIndex test);
  void withdraw(JobId job, TestIndex test);
  void write();

  const RunRecord& run_;
  fs::path path_;
  Fd file_;
  JsonText lines_;
  std::vector<std::vector<bool>> written_;  ///< By job and test: whether its last line is still true.
  std::vector<std::pair<JobId, TestIndex>> ended_tests_;
  std::vector<JobId> ended_jobs_;
};

}  // namespace coord::report
