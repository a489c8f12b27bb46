#pragma once

#include <string>

#include "agent/devices/monitor.hpp"
#include "agent/jobs/message_queues.hpp"
#include "agent/process/supervisor.hpp"
#include "agent/runners/python_worker.hpp"
#include "common/model/job_start.hpp"
#include "common/tree/code_watch.hpp"

namespace coord::jobs {

/// What all threads know about the run. It does not change once they have it.
struct RunContext {
  devices::Machine& machine;
  devices::Monitor& monitor;
  Outbox& outbox;
  std::string node;
  RunSetup setup;
  std::vector<int> unused_devices;
  fs::path base;  ///< Absolute and on this machine, as are the other folders.
  fs::path root;
  fs::path scratch;
  Environment env;  ///< The agent's own and the coordinator's passed variables.
  runners::PythonWorker python;
  tree::CodeWatch& code;
  std::string coordinator_host;  ///< As this agent reaches it. Empty for a private socket.
};

/// A TCP port that was free, and that no other slot on this host will be given while this one lives.
class ReservedPort {
 public:
  ReservedPort();

  /// 0 if none could be had.
  int number() const { return number_; }

 private:
  int number_ = 0;
  Fd claim_;
};

/// Where and with what the processes of one job start.
struct JobContext {
  JobStart start;
  devices::Confinement confinement;

  process::Spawn spawn(Strings command) const {
    return {.command = std::move(command), .env = start.env, .cwd = start.cwd, .confinement = confinement};
  }
};

/// What stays the same for all jobs of one slot, so that a warm server can serve them all.
class SlotContext {
 public:
  /// Its folders go under the run's scratch folder, by `name`.
  SlotContext(const RunContext& run, const std::string& name);

  /// Makes its folders, or empties them if a job has had them since. So a job takes nothing away from a
  /// server that is coming up for it. Throws an `Error`.
  void tidy();
  /// Tidies, and gives the folders to a job.
  void begin_job();
  /// Throws an `Error` for an unknown placeholder.
  JobContext job_context(const Launch& launch, const Lease& lease, NodeGroup group = {}) const;

  const RunContext& run() const { return run_; }
  int port() const { return port_.number(); }
  /// For files that pass between the agent and one job.
  const fs::path& folder() const { return folder_; }
  fs::path junit() const { return folder_ / "junit.xml"; }

 private:
  const RunContext& run_;
  fs::path tmp_;
  fs::path folder_;
  ReservedPort port_;
  bool is_tidy_ = false;
};

}  // namespace coord::jobs
