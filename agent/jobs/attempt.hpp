#pragma once

#include "agent/jobs/artifacts.hpp"
#include "agent/jobs/ranks/rank_group.hpp"
#include "agent/jobs/worker.hpp"

namespace coord::jobs {

/// All that a slot lends to the work on it.
struct SlotResources {
  process::Supervisor& supervisor;
  Inbox& inbox;
  SlotContext& slot_context;
  Servers& servers;
};

/// Whether what the job leaves running stays until the run ends. Such jobs have a supervisor to themselves.
inline bool keeps_processes(const Launch& launch) { return launch.ctest && launch.ctest->keeps_processes; }

/// Carries out one `Assign`: takes the devices, runs the setup and the job, clears up, and hands the devices
/// back.
class Attempt {
 public:
  Attempt(const SlotResources& resources, const msg::Assign& assign);

  /// Sends all of the attempt's messages but the last, which it returns. Throws if the agent itself fails.
  msg::Finished run();
  /// Whether it leaves a process that cannot be killed.
  bool stuck() const { return stuck_; }

 private:
  enum class Leftovers { unexpected, expected };

  void form_group();
  void run_job();
  bool run_setup(const JobContext& job_context);
  void run_command(const JobContext& job_context);
  void run_ctest(const JobContext& job_context);
  void run_ranks(const JobContext& job_context);
  void run_worker(const JobContext& job_context);
  runners::WorkerRequest worker_request(const JobContext& job_context) const;
  void pass_events(Worker& worker, AttemptState& state);
  void pass_notes(Worker& worker, AttemptState& state);
  void apply_effects(Worker& worker, AttemptState& state);
  void sweep(Leftovers leftovers);
  void send_files(const Artifacts& artifacts);
  void hand_over(devices::DeviceUse& device_use);
  void report_file(Result result);
  void warn(std::string text);

  SlotResources resources_;
  const RunContext& run_;
  const msg::Assign& assign_;
  const Launch& launch_;
  AttemptPoller poller_;
  std::optional<ranks::RankGroup> group_;  ///< Set on several nodes, and once ranks are to start.
  msg::Finished finished_;
  bool stuck_ = false;
};

}  // namespace coord::jobs
