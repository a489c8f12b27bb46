#pragma once

#include <future>
#include <optional>

#include "common/tree/checkout.hpp"
#include "common/tree/code_watch.hpp"
#include "common/tree/snapshot.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::commands {

/// The one version of the suite's folder that all results of a run come from.
class SuiteCode {
 public:
  /// The options must outlive it. Reads nothing yet.
  SuiteCode(const RunOptions& options, const suite::Suite& suite, const fs::path& state);

  /// For `--sync`: copies the folder, and settles the version. Throws an `Error`.
  const tree::Snapshot& snapshot();

  /// Begins to read the version on a thread of its own.
  void read_ahead();
  /// What an agent's checkout is compared with. The first call settles the version, so it should come after
  /// the steps that prepare a shared checkout.
  const Fingerprint& fingerprint() { return checkout().fingerprint; }
  const std::vector<TreeEntry>& files();
  /// The files of the plan's jobs that neither those nor the snapshot cover, from the root.
  std::vector<TreeEntry> other_job_files(const Plan& plan);

  /// Keeps the version in the run's folder. Throws an `Error`.
  void save(const fs::path& run_folder, const Plan& plan);
  /// Goes on with the version of a run that was cut short. Throws an `Error` if the folder has changed.
  void restore(const fs::path& run_folder, const RunRecord& run);

  /// For when a run stops whose agents used this very folder: a file of code that was edited under it. Such
  /// a run cannot be resumed.
  std::optional<std::string> note_edits(const fs::path& run_folder);
  /// For a run that has nothing left to do.
  static void forget(const fs::path& run_folder);

 private:
  void settle(tree::Checkout checkout);
  /// The times of the files must do if an older release kept no version, or a power cut took it.
  void restore_by_times(const RunRecord& run);
  tree::Checkout& checkout();
  Strings test_files() const;
  std::string from_folder(const fs::path& path) const;

  const RunOptions& options_;
  const suite::Suite& suite_;
  fs::path folder_;  ///< That of coord.toml, or the root where it lies outside.
  std::vector<fs::path> left_out_;
  Seconds began_ = unix_now();
  std::future<tree::Checkout> reading_;
  std::optional<tree::Checkout> checkout_;
  tree::CodeWatch watch_;
  std::optional<tree::Snapshot> snapshot_;
};

}  // namespace coord::commands
