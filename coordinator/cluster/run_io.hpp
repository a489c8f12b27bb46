#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "common/model/messages.hpp"
#include "coordinator/cluster/gpu_choice.hpp"
#include "coordinator/record/events.hpp"
#include "coordinator/schedule/end_times.hpp"

namespace coord::cluster {

/// What a run needs of the world: disk, terminal and the suite's folder. A simulation brings its own.
class RunIo {
 public:
  virtual ~RunIo() = default;

  /// Must apply the event to the run's record before it returns.
  virtual void emit(Event event) = 0;
  virtual void store(const msg::Output& output) = 0;
  virtual void store(const msg::FilePiece& piece) = 0;
  virtual void say(const std::string& line) = 0;
  /// For an agent whose results come before it has joined.
  virtual void learn_secrets(const Facts& /*facts*/) {}

  /// Throws an `Error` for a selection that cannot be met.
  virtual Plan plan(const Strings& listed_files) = 0;
  virtual std::vector<Estimate> estimate(const Plan& plan) = 0;
  virtual double speed_of(const std::string& node) = 0;
  virtual schedule::Tenure tenure_of(const std::string& /*node*/) { return {}; }
  /// With `Settings::gives_back`: the node's agent has been told that the run has no more use for it.
  virtual void give_back(const std::string& /*node*/) {}
  /// With `Settings::gives_back`: the run could use another node like this one, given back or lost.
  virtual void replace(const std::string& /*node*/) {}
  /// With `Settings::gives_back`: the machines that are still asked for would come too late.
  virtual void withdraw_requests() {}
  /// What an agent's checkout must be before it lists or runs anything. Nothing where that goes without
  /// saying.
  virtual std::optional<Fingerprint> fingerprint() { return std::nullopt; }
  /// The files behind that, for an agent whose own fingerprint differs.
  virtual std::vector<TreeEntry> fingerprinted_files() { return {}; }
  /// The files of jobs that the fingerprint does not cover.
  virtual msg::Verify files_to_verify(const Plan& plan) = 0;
};

/// For `--sync`.
struct SuiteCopy {
  std::string folder;
  msg::Sync contents;
};

struct Settings {
  RunSetup setup;
  std::optional<Strings> paths_to_list;
  std::optional<SuiteCopy> copy;
  int nodes = 1;
  int min_nodes = 1;
  Seconds wait{10 * 60};
  Seconds run_timeout = never;
  int repeat = 1;
  int max_failures = 0;
  bool launched = false;  ///< coord starts the agents, so nobody will mend one and start it again.
  bool plan_only = false;
  AgentChoice choice;
  bool needs_all_at_once = false;  ///< Agents that serve other runs do not count towards `min_nodes`.
  bool gives_back = false;         ///< Others can use a node that this run lets go.
};

}  // namespace coord::cluster
