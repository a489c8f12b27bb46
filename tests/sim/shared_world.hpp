#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "tests/sim/agent.hpp"
#include "tests/sim/coordinator.hpp"

namespace coord::sim {

/// Several runs on one head, of mixed sizes and priorities, that share its standing agents.
class SharedWorld {
 public:
  SharedWorld(std::uint64_t seed, Bug bug);

  /// Throws an `Error` if a check fails.
  void play();

  /// For showing what happened, by each run's description.
  std::map<std::string, std::vector<Event>> journals() const;

 private:
  struct Run {
    Story story;  ///< With its own plan and size.
    wire::Ticket ticket;
    std::vector<Event> journal;
    std::unique_ptr<Coordinator> coordinator;
    Seconds wake_at{};  ///< Without a coordinator, when the next one starts.
    Seconds exits_at = never;
    bool was_killed = false;
    bool asks_too_much = false;
  };
  struct Host {
    std::unique_ptr<Agent> agent;
    Seconds wake_at{};  ///< Without an agent, when the next one starts.
    int lives = 0;
  };

  void add_run(int number);
  void step();
  void start(Run& run);
  void stop(Run& run, Seconds starts_again_at);
  void listen(int port, Run& run);
  void share_ports();
  void strike();
  void deliver();
  Seconds next_moment() const;
  void check_order(const Run& served, const event::NodeJoined& joined) const;

  Random random_;
  Story story_;
  Bug bug_;
  Network network_;
  bool is_calm_ = false;  ///< Only coordinators fail, so the order of the runs can be checked.
  Seconds now_{};
  Seconds next_strike_{};
  Seconds next_look_{};
  std::vector<Host> hosts_;
  std::deque<Run> runs_;
  std::map<int, Run*> ports_;
  bool ports_changed_ = false;
  Passes passes_;
};

}  // namespace coord::sim
