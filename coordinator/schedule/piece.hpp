#pragma once

#include <optional>
#include <set>
#include <vector>

#include "coordinator/record/events.hpp"
#include "coordinator/schedule/pool.hpp"

namespace coord::schedule {

using event::Purpose;

struct TestRef {
  JobId job = 0;
  TestIndex test = 0;

  auto operator<=>(const TestRef&) const = default;
};

/// The work for one process.
struct Piece {
  JobId job = 0;
  Purpose purpose = Purpose::first;
  std::vector<TestIndex> tests;  ///< None: whatever it collects, or for `Purpose::steal`, is given.
  Spots avoid;
  std::optional<AttemptId> giver;  ///< Whose tail it is meant to take.
  bool rechecks_file = false;      ///< If it runs to a clean end, the error on its file was flaky.
  bool shadow = false;  ///< Its tests have their outcomes, and what they do now goes into no report.
  std::optional<TestRef> witness;  ///< The failure that it tries elsewhere, to judge a GPU.
  std::set<TestIndex> lead_in;     ///< Those of `tests` that run only for the sake of later ones.
  bool detached = false;           ///< Earlier tests of its file ran in another process.
};

}  // namespace coord::schedule
