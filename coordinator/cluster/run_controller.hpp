#pragma once

#include <optional>
#include <set>
#include <string>

#include "coordinator/cluster/admission.hpp"
#include "coordinator/cluster/agent_retention.hpp"
#include "coordinator/cluster/handovers.hpp"
#include "coordinator/cluster/job_selections.hpp"
#include "coordinator/cluster/quarantine.hpp"
#include "coordinator/cluster/standing_agents.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::cluster {

/// What a launcher knows of the agents that it started.
struct LaunchStatus {
  std::optional<int> agents_left;  ///< Nothing where any number may come.
  bool queueing = false;
  std::string obstacle;  ///< What keeps the missing agents away.
};

/// Leads a run from its first agent to its end: gathers, plans, lets the scheduler work, and decides when to
/// stop. It does no I/O and reads no clock. Tell it what happened, then call `advance`.
class RunController : private schedule::Sink {
 public:
  /// `run` may be a resumed one.
  RunController(Settings settings, const RunRecord& run, wire::LinkServer& link_server, RunIo& host,
                Seconds now);

  void on_event(wire::LinkServerEvent event, Seconds now);
  /// For an agent whose process is known to have ended. `cause` is its last word.
  void on_agent_ended(const std::string& name, const std::string& cause, Seconds now);
  void advance(const LaunchStatus& launch_status, Seconds now);

  /// Cancels the work. The run ends once the workers are gone, or at the second call.
  void stop(event::Stop why, std::string reason, Seconds now);

  bool ended() const { return ended_; }
  /// When `advance` wants to be called even if nothing happens.
  Seconds wake_at(Seconds now) const;
  Seconds forecast(Seconds now) const;
  Strings why_waiting() const;

 private:
  void emit(Event event) override {
    quarantine_.mark(event);
    io_.emit(std::move(event));
  }
  void assign(NodeId node, JobId job, msg::Assign assignment) override;
  void send(NodeId node, msg::ToAgent message) override { link_server_.send(node, message); }

  void on_message(NodeId node, msg::ToCoordinator message, Seconds now);
  void on_work_message(NodeId node, msg::ToCoordinator message, Seconds now);
  void on_unfit(NodeId node, msg::Unfit unfit, Seconds now);
  void release(const Releases& releases, Seconds now);
  void remove(NodeId node, schedule::AttemptEnd how, Seconds now);
  void send_away(NodeId node, const std::string& reason, std::string output, Seconds now);
  const std::string& name_of(NodeId node) const { return admission_.members().at(node).hello.offer.name; }
  schedule::Scheduler* scheduler_if_any() { return scheduler_ ? &*scheduler_ : nullptr; }
  void say_once(const std::string& line);

  void gather(const LaunchStatus& launch_status, Seconds now);
  void plan(Seconds now);
  void work(const LaunchStatus& launch_status, Seconds now);
  void yield_agents(Seconds now);
  void review_standing_agents(Seconds now);
  /// Results from CPUs do not stand if an agent with GPUs has been seen.
  void finish(const LaunchStatus& launch_status, Seconds now);
  void wait_or_give_up(const LaunchStatus& launch_status, Seconds now);
  /// Whether waiting for more agents has become pointless, or has lasted long enough.
  bool out_of_patience(const LaunchStatus& launch_status, int wanted, Seconds now);
  void end(Seconds now);

  Settings settings_;
  const RunRecord& run_;
  wire::LinkServer& link_server_;
  RunIo& io_;
  Admission admission_;
  StandingAgents standing_;
  AgentRetention retention_{settings_, run_, admission_, standing_, io_};
  Quarantine quarantine_{run_};
  std::optional<Handovers> handovers_;
  std::vector<Estimate> estimates_;
  std::optional<schedule::Scheduler> scheduler_;
  JobSelections selections_{run_};
  std::set<std::string> said_;

  Seconds run_deadline_;
  Seconds wait_deadline_ = never;
  Seconds stop_deadline_ = never;
  int most_present_ = 0;
  int misconfigured_nodes_ = 0;
  std::string last_setback_;  ///< Why the latest agent could not serve.
  std::optional<event::RunEnded> stopping_;
  bool ended_ = false;
};

}  // namespace coord::cluster
