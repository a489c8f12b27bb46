#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tests/sim/agent.hpp"
#include "tests/sim/coordinator.hpp"
#include "tests/sim/order.hpp"

namespace coord::sim {

/// A cluster on a simulated clock, which one seed decides from start to end.
class World {
 public:
  World(std::uint64_t seed, Bug bug);

  void add_ordered_jobs() { sim::add_ordered_jobs(story_, random_); }
  void make_elastic() { story_.make_elastic(random_); }
  void add_groups() {
    story_.add_groups(random_);
    machines_.resize(story_.offers.size());  // A crowd has no spare one.
  }
  /// Throws an `Error` if a check fails.
  void play();

  const std::vector<Event>& journal() const { return journal_; }

 private:
  struct RunIo {
    std::unique_ptr<Agent> agent;
    Seconds wake_at{};  ///< Without an agent, when the next one starts.
    int lives = 0;
  };

  void step();
  void start_what_is_down();
  void strike();
  void deliver();
  void run_coordinator();
  Seconds next_moment() const;

  Random random_;
  Story story_;
  Bug bug_;
  Network network_;
  Seconds now_{};
  Seconds next_strike_{};
  std::vector<RunIo> machines_;
  std::vector<Event> journal_;
  Passes passes_;
  std::unique_ptr<Coordinator> coordinator_;
  Seconds coordinator_wakes_at_{};  ///< Without one, when the next starts.
  bool coordinator_is_doomed_ = false;
};

}  // namespace coord::sim
