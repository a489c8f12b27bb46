#pragma once

#include <string>

#include "coordinator/schedule/board.hpp"
#include "coordinator/schedule/ledger.hpp"
#include "coordinator/schedule/suspicion.hpp"

namespace coord::schedule {

/// Takes sick GPUs out of service, and has what failed on them run again.
class Quarantine {
 public:
  Quarantine(Board& board, Ledger& ledger) : board_(board), ledger_(ledger) {}

  void on_health(Spot spot, msg::Health health, const std::string& reason, Seconds now);
  /// For an attempt that has left the board, after the ledger has closed it.
  void on_closed(const Attempt& attempt, Closure closure, Seconds now);
  /// Lets suspected GPUs work again, for when nothing else can. Returns whether there were any.
  bool drop_trials();

  Liable liable_at(const Place& place) const;

 private:
  void hear_witnesses(const Attempt& attempt, Closure closure);
  void weigh_attempt(const Attempt& attempt);
  void open_trial(Spot spot, const Needs& needs);
  void acquit(Spot spot);
  void retire(Spot spot, const std::string& reason, Seconds now);
  void excuse(const std::vector<TestRef>& victims);

  Board& board_;
  Ledger& ledger_;
  Suspicion suspicion_;
  Spots on_trial_;
};

}  // namespace coord::schedule
