#pragma once

#include <set>
#include <string>

#include "common/model/job.hpp"

namespace coord::schedule {

/// What jobs hold over all nodes: named locks, or the whole run. Nothing is reserved for them, so a job that
/// wants the whole run goes first or last, and no slot idles for it in between.
class RunLocks {
 public:
  bool allow(const Needs& needs) const;
  /// `change` is 1 for a place that is taken, and -1 for one that is given back.
  void count(const Needs& needs, int change);

 private:
  std::multiset<std::string> held_;
  int places_ = 0;
  bool is_all_held_ = false;
};

}  // namespace coord::schedule
