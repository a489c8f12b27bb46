#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "coordinator/record/run_record.hpp"

namespace coord::cluster {

/// Decides which tries a `[[quarantine]]` covers. It reads the record alone, so a resume changes nothing.
class Quarantine {
 public:
  explicit Quarantine(const RunRecord& run) : run_(run) {}

  /// For every event, before it is recorded. Sets `TestEnded::quarantine`.
  void mark(Event& event);
  /// Names the entries that were in force and matched no test.
  Strings warnings() const;

 private:
  using Entries = std::set<std::uint32_t>;  ///< Places in the plan's skips.

  void mark_try(event::TestEnded& ended);
  /// Those whose `when` holds where the attempt runs.
  Entries in_force_for(AttemptId attempt) const;
  std::vector<std::uint32_t> matching(const Entries& entries, const Job& job, const TestCase& test) const;

  const RunRecord& run_;
  std::map<AttemptId, Entries> in_force_;  ///< Of the attempts that are running.
};

}  // namespace coord::cluster
