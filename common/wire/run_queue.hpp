#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"

/// What runs and agents tell each other outside of any session. The queue of runs is kept nowhere: each run
/// tells each agent whether it wants it, and a free agent goes to the first that does. All of this is
/// repeated, so none of it has to be acknowledged or to outlive a process.
namespace coord::wire {

/// How often an agent tells each run of itself, and how long either side believes what it was told.
inline constexpr Seconds presence_interval{2};
inline constexpr Seconds presence_lifetime{7};

/// A run's place in the queue.
struct Ticket {
  std::string id;
  std::string user;
  int priority = 0;
  Seconds since{};  ///< A Unix time.
  COORD_FIELDS(id, user, priority, since)

  bool operator==(const Ticket&) const = default;
};

enum class Demand {
  none,
  if_spare,  ///< The run has room for the agent, but nothing that it could start on.
  wanted,
};
constexpr Demand last_of(Demand) { return Demand::wanted; }

/// One run's claim to one agent.
struct Claim {
  Ticket run;
  Demand demand = Demand::none;
  COORD_FIELDS(run, demand)

  bool operator==(const Claim&) const = default;
};

/// The one order of all runs, which is what keeps them from waiting for each other.
inline bool goes_before(const Claim& one, const Claim& other) {
  return std::tie(other.demand, other.run.priority, one.run.since, one.run.id) <
         std::tie(one.demand, one.run.priority, other.run.since, other.run.id);
}

/// From a run to an agent.
struct RunNotice {
  Claim claim;
  bool launched = false;   ///< It starts its own agents, and takes no standing one.
  std::vector<int> ports;  ///< Where the other runs of its machine listen.
  COORD_FIELDS(claim, launched, ports)
};

/// From an agent to every run.
struct Presence {
  bool once = false;
  bool draining = false;
  bool restarts = false;      ///< Once it has drained. Otherwise it is ending.
  Ticket serving;             ///< Without an id if it is free.
  std::vector<Claim> claims;  ///< The first few, in order.
  COORD_FIELDS(once, draining, restarts, serving, claims)

  bool operator==(const Presence&) const = default;
};

/// "20260101-120000-000-1a2b (ci, priority 5)".
std::string describe_run(const Ticket& run);

}  // namespace coord::wire
