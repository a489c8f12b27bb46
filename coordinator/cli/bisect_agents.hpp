#pragma once

#include <map>
#include <optional>

#include "common/base/signals.hpp"
#include "common/model/secret_mask.hpp"
#include "coordinator/cli/agent_pool.hpp"
#include "coordinator/cli/suite_code.hpp"
#include "coordinator/cluster/standing_agents.hpp"

namespace coord::commands {

/// Thrown where a bisection cannot go on, through no mistake of its user.
struct BisectStopped : Error {
  BisectStopped(ExitCode status, const std::string& reason) : Error("{}", reason), code(status) {}

  ExitCode code;
};

/// The agents of `coord bisect`, taken in as for a run of one job. It keeps no journal and writes no report.
class BisectAgents : private cluster::RunIo {
 public:
  /// What a working agent has said. Without a message, the agent is gone.
  struct News {
    NodeId node = 0;
    std::optional<msg::ToCoordinator> message;
  };

  /// The options and the suite must outlive it. Starts the agents, and returns once enough of them can work.
  BisectAgents(const RunOptions& options, const Strings& offer, const suite::Suite& suite, RunSetup setup,
               Plan plan);
  BisectAgents(const BisectAgents&) = delete;
  BisectAgents& operator=(const BisectAgents&) = delete;
  ~BisectAgents() override;

  /// Sends what is due, and waits until something happens.
  std::vector<News> exchange();
  /// What has come while the agents were gathered.
  std::vector<News> take_early_news() { return std::exchange(news_, {}); }
  /// Those that can be given work.
  std::vector<const event::NodeJoined*> nodes() const;
  /// Those of them that want no more. Each must be let go once it is idle.
  std::vector<NodeId> draining() const { return standing_->draining(); }
  void let_go(NodeId node);
  /// Whether another agent is on its way, as one is that has drained.
  bool expects_one() const;
  void assign(NodeId node, msg::Assign assignment);
  void cancel(NodeId node, AttemptId attempt) { pool_.link_server().send(node, msg::Cancel{attempt}); }
  const SecretMask& secrets() const { return secrets_; }

 private:
  void emit(Event event) override;
  void store(const msg::Output& /*output*/) override {}
  void store(const msg::FilePiece& /*piece*/) override {}
  void say(const std::string& line) override;
  Plan plan(const Strings& /*listed_files*/) override { return run_.plan; }
  std::vector<Estimate> estimate(const Plan& /*plan*/) override { return {}; }
  double speed_of(const std::string& /*node*/) override { return 1; }
  std::optional<Fingerprint> fingerprint() override;
  std::vector<TreeEntry> fingerprinted_files() override { return code_.files(); }
  msg::Verify files_to_verify(const Plan& plan) override;

  void gather();
  void see_off();
  void share_standing_agents();
  void on_message(NodeId node, msg::ToCoordinator message);
  void on_launch_event(const launch::LaunchEvent& event);
  void send_away(NodeId node, const std::string& reason);
  void remove(NodeId node, const std::string& reason);

  SignalPipe signals_;
  const RunOptions& options_;
  const suite::Suite& suite_;
  SuiteCode code_;
  SecretMask secrets_;
  AgentPool pool_;
  cluster::Settings settings_;
  RunRecord run_;
  std::optional<cluster::Admission> admission_;
  std::optional<cluster::StandingAgents> standing_;
  std::vector<News> news_;
  Seconds deadline_ = never;  ///< For the agents to come.
  bool uses_this_folder_;
};

}  // namespace coord::commands
