#pragma once

#include <cstddef>
#include <unordered_map>

#include "coordinator/record/events.hpp"

namespace coord::terminal {

/// What the live view needs often, and a record gives only after a walk through all of its attempts.
struct Activity {
  struct Tally {
    std::size_t tests = 0;
    std::size_t red = 0;
  };

  std::unordered_map<AttemptId, NodeId> running;
  std::unordered_map<NodeId, Tally> tallies;

  void apply(const Event& event);
};

}  // namespace coord::terminal
