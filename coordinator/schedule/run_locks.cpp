#include "coordinator/schedule/run_locks.hpp"

#include <algorithm>

namespace coord::schedule {

bool RunLocks::allow(const Needs& needs) const {
  if (places_ > 0 && (is_all_held_ || needs.whole_run)) return false;
  return std::ranges::none_of(needs.run_locks, [&](const std::string& lock) { return held_.contains(lock); });
}

void RunLocks::count(const Needs& needs, int change) {
  places_ += change;
  is_all_held_ = needs.whole_run;
  for (const std::string& lock : needs.run_locks)
    change > 0 ? held_.insert(lock) : held_.erase(held_.find(lock));
}

}  // namespace coord::schedule
