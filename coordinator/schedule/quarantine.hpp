#pragma once

#include <set>
#include <string>

#include "coordinator/schedule/board.hpp"
#include "coordinator/schedule/ledger.hpp"
#include "coordinator/schedule/suspicion.hpp"

namespace coord::schedule {

/// The fault by which a GPU of this machine was taken out of service, under whichever agent or coordinator.
const event::Fault* retirement_of(const RunRecord& run, const Offer& offer, const Device& device);

/// Takes sick GPUs out of service and rests those that were reset, and has what they hit run again.
class Quarantine {
 public:
  Quarantine(Board& board, Ledger& ledger) : board_(board), ledger_(ledger) {}

  void on_node_added(NodeId node);
  void on_node_removed(NodeId node);
  void on_health(Spot spot, msg::Health health, const std::string& reason, Seconds now);
  /// For an attempt that has left the board, after the ledger has closed it.
  void on_closed(const Attempt& attempt, Closure closure, Seconds now);
  /// Lets suspected GPUs work again, for when nothing else can. Returns whether there were any.
  bool drop_trials();
  /// The same for those that were retired on suspicion alone, where waiting work fits no others.
  bool use_retired_suspects();

 private:
  void hear_witnesses(const Attempt& attempt, Closure closure);
  void weigh_attempt(const Attempt& attempt);
  void open_trial(Spot spot, const Needs& needs);
  void acquit(Spot spot);
  void on_reset(Spot spot, const std::string& reason);
  void retire(Spot spot, event::Fault fault);
  void take_out_of_service(Spot spot);
  std::string name_of(Spot spot) const;
  void excuse(const std::vector<TestRef>& victims);

  Board& board_;
  Ledger& ledger_;
  Suspicion suspicion_;
  std::set<NodeId> nodes_;
  Spots on_trial_;
  Spots retired_suspects_;
};

}  // namespace coord::schedule
