#pragma once

#include <optional>

#include "common/base/signals.hpp"
#include "coordinator/analysis/baseline_watch.hpp"
#include "coordinator/cli/agent_pool.hpp"
#include "coordinator/cli/planner.hpp"
#include "coordinator/cli/suite_code.hpp"
#include "coordinator/cluster/run_controller.hpp"
#include "coordinator/record/secrets.hpp"
#include "coordinator/report/folder/output_claim.hpp"
#include "coordinator/report/folder/run_files.hpp"
#include "coordinator/report/json/live_results.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/terminal/console.hpp"

namespace coord::commands {

/// A run with real sockets, files and a terminal: the I/O around a `RunController`.
class LiveRun : private cluster::RunIo {
 public:
  /// Checks all that it can and takes the port, before anything is started or written.
  explicit LiveRun(cli::Arguments arguments, Reach reach = Reach::as_asked);

  ExitCode run();
  /// `record` is what the folder's journal holds.
  ExitCode resume(store::RunFolder folder, RunRecord record);
  /// Goes only as far as the plan, runs no step and stores nothing.
  ExitCode survey();

  const RunOptions& options() const { return options_; }
  const RunRecord& record() const { return run_; }
  const Planner& planner() const { return planner_; }
  const Strings& listed_files() const { return listed_files_; }

 private:
  void emit(Event event) override;
  void store(const msg::Output& output) override;
  void store(const msg::FilePiece& piece) override;
  void say(const std::string& line) override;
  void learn_secrets(const Facts& facts) override;
  Plan plan(const Strings& listed_files) override;
  std::vector<Estimate> estimate(const Plan& plan) override { return planner_.estimate(run_, plan); }
  double speed_of(const std::string& node) override { return planner_.history().node_speed(node); }
  schedule::Tenure tenure_of(const std::string& node) override;
  void give_back(const std::string& node) override;
  void replace(const std::string& node) override { agents_->launcher().replace(node); }
  void withdraw_requests() override { agents_->launcher().withdraw_requests(); }
  std::optional<Fingerprint> fingerprint() override;
  std::vector<TreeEntry> fingerprinted_files() override { return code_.files(); }
  msg::Verify files_to_verify(const Plan& plan) override;

  void read_settings();
  void listen();
  void take_snapshot();
  std::optional<Baseline> chosen_baseline() const;
  /// Claims the output folder for the run in `folder_`, and returns its path.
  fs::path open_output(report::Opening opening);
  ExitCode record_and_report();
  terminal::Reports write_reports();
  void judge_edits(event::RunEnded& ended);
  void recall_pasts();
  void journal(const Event& event);
  void write_output(const msg::Output& output);
  void run_loop();
  /// For `coord status`. Returns when it is next due.
  Seconds publish_status(const cluster::RunController& controller, Seconds at);
  void take_events(cluster::RunController& controller);
  void take_signals(cluster::RunController& controller);
  void flush_journal(cluster::RunController& controller);
  /// After a failure the file stays as it is, and the run goes on without it.
  void write_live(void (report::LiveResults::*step)());
  /// Runs a step whose failure must not cost the others. Returns whether it worked.
  bool try_to(const std::function<void()>& step);
  bool agents_use_this_folder() const { return launch::is_local(kind_) && !options_.launch.workdir.is_set(); }
  Seconds now() const { return monotonic_now() - origin_; }

  SignalPipe signals_;
  Seconds origin_ = monotonic_now();
  cli::Arguments arguments_;  ///< For the journal, and for the agents that are started.
  RunOptions options_;
  Planner planner_;
  SuiteCode code_;
  SecretMask secrets_;
  terminal::Console console_;
  launch::Kind kind_{};
  cluster::Settings settings_;
  std::optional<AgentPool> agents_;

  RunRecord run_;
  Strings listed_files_;
  analysis::BaselineWatch baseline_watch_;
  std::optional<store::RunFolder> folder_;
  std::optional<store::Journal> journal_;
  std::optional<report::OutputClaim> claim_;
  std::optional<report::RunFiles> files_;
  std::optional<report::LiveResults> live_results_;
  bool files_failed_ = false;
  Seconds status_due_{};
};

}  // namespace coord::commands
