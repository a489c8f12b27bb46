#pragma once

#include <list>
#include <vector>

#include "agent/jobs/contexts.hpp"

namespace coord::jobs {

/// A Python process that has done the slow imports, and forks a worker for each job.
struct Server {
  process::Spawn key;  ///< How it was started, without the descriptors.
  pid_t pid = 0;
  Fd control;  ///< Closed once it must not serve again.
  runners::LineBuffer lines;
  std::vector<pid_t> helpers;
  fs::path log;
};

/// The last few warm servers of one slot.
class Servers {
 public:
  Servers(const RunContext& run, process::Supervisor& supervisor, int slot)
      : run_(run), supervisor_(supervisor), slot_(slot) {}

  /// Starts one if none fits, without waiting for it to come up. Throws an `Error`.
  Server& acquire(const Launch& launch, const JobContext& job_context);
  /// Ends those that are broken, and the least recently used beyond the last few. Only between jobs.
  void prune();
  /// The processes that are not a job's.
  std::vector<pid_t> spare() const;

  /// Adds to what the slot knows of imports, and returns all of that.
  const ImportFacts& learn(const ImportFacts& facts);

 private:
  Server start(process::Spawn key);

  const RunContext& run_;
  process::Supervisor& supervisor_;
  int slot_;
  int started_ = 0;
  ImportFacts imports_;
  std::list<Server> servers_;  ///< The most recently used first.
};

/// Whether its workers are forked by a server.
bool starts_warm(const Launch& launch);

}  // namespace coord::jobs
