#pragma once

#include <map>
#include <optional>
#include <set>
#include <variant>
#include <vector>

#include "coordinator/record/events.hpp"
#include "coordinator/schedule/pool.hpp"

namespace coord::schedule {

using event::Purpose;
namespace role = event::role;

/// Such a worker can take further parts of its file, and tells which rules set tests apart.
inline bool has_python_worker(const Launch& launch) {
  return (launch.runner == Runner::pytest || launch.runner == Runner::script) && launch.wrapper.empty();
}

struct TestRef {
  JobId job = 0;
  TestIndex test = 0;

  auto operator<=>(const TestRef&) const = default;
};

/// The work for one process.
struct WorkItem {
  JobId job = 0;
  Purpose purpose = Purpose::first;
  std::vector<TestIndex> tests;  ///< Ascending. None: whatever it collects, or for a taker, is given.
  Resources avoid;
  event::Role role;
  std::optional<AttemptId> giver;  ///< Whose tail it is meant to take.
  std::set<TestIndex> lead_in;     ///< Those of `tests` that run only for the sake of later ones.
  bool detached = false;           ///< Earlier tests of its file ran in another process.
  bool alone = false;           ///< It gets its node to itself, so that a GPU's reset is known to be its own.
  std::vector<NodeId> only_on;  ///< As in `Needs`.
  bool unshared = false;  ///< It gets its GPU to itself, since neighbours may have spoiled an earlier try.
  std::map<TestIndex, std::string> skips_to_confirm;  ///< With the reasons that they gave beside neighbours.

  template <class Role>
  bool is() const {
    return std::holds_alternative<Role>(role);
  }
};

}  // namespace coord::schedule
