#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "agent/jobs/attempt_state.hpp"
#include "agent/jobs/ranks/local_ranks.hpp"
#include "agent/jobs/ranks/rank_merger.hpp"

namespace coord::jobs::ranks {

/// One node's part in an attempt under a wrapper, or on several nodes. Every node runs its `LocalRanks`. The
/// lead merges the news of all, and the others relay theirs to it.
class RankGroup {
 public:
  /// Kills what is left of this node's processes. The argument says whether any such process is a leak.
  using Sweep = std::function<void(bool is_leak)>;

  RankGroup(AttemptPoller& poller, const SlotContext& slot_context, const msg::Assign& assign, Sweep sweep);

  /// Agrees with the other nodes on where their ranks meet. Nothing if the attempt is cancelled meanwhile.
  std::optional<NodeGroup> meet();

  /// Returns when this node's processes are gone. The lead also waits for the other nodes, however long that
  /// takes: if one is lost, the coordinator cancels the attempt.
  void run(LocalRanks& local);
  /// In place of `run`, for a node that could start nothing.
  void fail(Result error);

  /// Says how the attempt has ended, and what it cost.
  void add_to(msg::Finished& finished) const;

 private:
  bool is_lead() const { return assign_.node_rank == 0; }
  void loop(LocalRanks* local);
  void take_relays();
  void pass_on(News news);
  void lead();
  void apply_effects();
  void conclude();

  AttemptPoller& poller_;
  const SlotContext& slot_context_;
  const msg::Assign& assign_;
  Sweep sweep_;
  std::deque<Order> orders_;  ///< For this node.
  RankMerger merger_;         ///< Only the lead uses this and the next.
  AttemptState state_;
  bool cancelled_ = false;
};

}  // namespace coord::jobs::ranks
