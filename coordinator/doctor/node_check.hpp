#pragma once

#include <optional>

#include "common/tree/sender.hpp"
#include "common/tree/snapshot.hpp"
#include "common/wire/link_server.hpp"
#include "coordinator/doctor/node_report.hpp"
#include "coordinator/record/secrets.hpp"

namespace coord::doctor {

/// What is asked of every node.
struct Checklist {
  RunSetup setup;  ///< Without steps: a check changes nothing.
  const tree::Snapshot* copy = nullptr;
  bool has_suite = false;
  bool skips_steps = false;  ///< The suite has prepare steps, so what it imports may not be there yet.
  /// Jobs that load what the suite's jobs share. They run no test.
  std::vector<Launch> import_trials;
  RunScope scope;
};

/// Adds a trial for each way in which the plan's Python jobs start, up to a few.
void add_import_trials(const Plan& plan, Checklist& checklist);

/// The talk with one agent. It goes as a run would, up to the first test.
class NodeCheck {
 public:
  NodeCheck(const Checklist& checklist, wire::LinkServer& link_server, NodeId node, msg::Hello hello);

  void on_message(const msg::ToCoordinator& message);
  void on_lost(const std::string& reason);
  /// Sends what the link has room for.
  void advance();

  bool is_over() const { return is_over_; }
  const NodeReport& report() const { return report_; }

 private:
  struct Trial {
    Strings warnings;
    std::string error;
    bool has_collected = false;
  };

  void begin();
  void on_ready(const Facts& facts);
  void on_unfit(const msg::Unfit& unfit);
  void on_examined(const msg::Examined& examined);
  void start_trial();
  void on_trial_ended(msg::Ending ending);
  void add(Diagnosis diagnosis);
  void end();
  /// For what a suite's own code has printed.
  std::string without_secrets(std::string_view text);

  const Checklist& checklist_;
  wire::LinkServer& link_server_;
  NodeId node_;
  msg::Hello hello_;
  NodeReport report_;
  Diagnoses of_suite_;
  SecretMask secrets_;
  std::optional<tree::Sender> sender_;
  std::optional<Lease> lease_;
  bool is_examining_ = false;
  bool can_run_python_ = false;
  AttemptId trials_ended_ = 0;
  Trial trial_;
  bool is_over_ = false;
};

}  // namespace coord::doctor
