#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/messages.hpp"

namespace coord::cluster {

/// The run's `--require`, and its `--devices`, `--arch` and `--one-per-arch` for agents that were started
/// without them.
struct AgentChoice {
  std::optional<std::vector<int>> numbers;
  Strings architectures;
  bool one_per_architecture = false;
  std::string spelling;                   ///< Of those three as options, for messages.
  std::map<std::string, Strings> labels;  ///< Wildcard patterns, of which one must match for each key.
};

/// An agent's offer, less the GPUs that the run does not want. All else in the coordinator knows only this
/// offer, so GPUs and slots are renumbered on the way to and from the agent.
class NarrowedOffer {
 public:
  NarrowedOffer(const Offer& whole, const AgentChoice& choice);

  const Offer& offer() const { return offer_; }
  /// Why the agent is of no use to the run, if so.
  const std::optional<std::string>& refusal() const { return refusal_; }
  /// The agent's indices of the GPUs that are left out.
  std::vector<int> left_out() const;

  Lease to_agent(Lease lease) const;
  /// Returns false for a message that is only about GPUs which were left out.
  bool from_agent(msg::ToCoordinator& message) const;

 private:
  std::optional<int> index_of(int device) const;

  Offer offer_;
  int all_gpus_;
  std::vector<int> kept_;
  std::optional<std::string> refusal_;
};

}  // namespace coord::cluster
