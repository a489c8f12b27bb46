#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "common/base/files.hpp"
#include "common/model/messages.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::report {

/// Lists what coord wrote in an output folder, for the next run to remove.
inline constexpr const char* file_list_name = ".coord-files";
inline constexpr const char* artifacts_folder = "artifacts";

enum class Opening { new_run, resumed_run };

/// The output folder, and what agents send for it: logs, artifacts and coverage data. Nothing that an agent
/// names can lie outside it. Every method throws an `Error` that names the file; the run can go on after one.
class RunFiles {
 public:
  /// Creates the folder, proves it writable and removes old reports. A new run also removes the logs and
  /// artifacts that coord wrote there before, and nothing else.
  RunFiles(fs::path out, Opening opening);

  /// Appends to `run.log_of(output.attempt)`. The attempt must be in `run`, as for `store`. Output with a
  /// source gets a heading there, and also goes to a log of its own beside that one.
  void append(const RunRecord& run, const msg::Output& output);

  /// An artifact goes to `artifacts/<the log's name>/<path>`, coverage data to `coverage/`.
  void store(const RunRecord& run, const msg::FilePiece& piece);

  /// For `--coverage`: joins the attempts' data with the suite's Python. Returns the combined file.
  fs::path combine_coverage(const RunRecord& run);

 private:
  void remove_earlier_files();
  void note_written(const std::string& path);
  Fd open(const std::string& path, int flags);

  fs::path out_;
  Fd ledger_;
  std::set<std::string> written_;  ///< By this process.
  std::map<AttemptId, std::string> last_sources_;
};

}  // namespace coord::report
