#pragma once

#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/model/launch.hpp"

namespace coord {

/// One of the nodes of a job with `nodes`, and where they all meet.
struct NodeGroup {
  int rank = 0;
  int count = 1;
  std::string address;  ///< That of node 0.
  int port = 0;
};

/// What a machine adds to a job's `Launch`.
struct JobPlace {
  fs::path root;
  fs::path tmp;
  fs::path junit;
  int gpus = 0;
  int gpu_workers = 1;
  Environment inherited;
  Environment defaults;  ///< For the variables that are not inherited.
  EnvChanges fixed;      ///< No job can change these.
  NodeGroup group;
};

/// How a job's processes start, with all placeholders filled.
struct JobStart {
  fs::path cwd;
  Environment env;
  EnvChanges changes;  ///< What was set and unset to make `env`.
  std::vector<Strings> setup;
  Strings command;  ///< Runs the job without a worker of coord's.

  /// The parts of `command` that a worker needs.
  Strings wrapper;
  Strings python;
  std::string file;
  Strings args;
};

/// Agents, `coord repro`, `coord list --explain` and `when.env` all go by this. Throws an `Error` for an
/// unknown placeholder.
JobStart job_start(const Launch& launch, JobPlace place);

/// Whether its command is told where to write a JUnit report, and so has to.
bool promises_junit(const Launch& launch);

}  // namespace coord
