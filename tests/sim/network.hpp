#pragma once

#include <map>
#include <optional>

#include "common/wire/frame.hpp"
#include "tests/sim/story.hpp"

namespace coord::sim {

enum class Direction { to_coordinator, to_agent };

struct Datagram {
  std::size_t machine = 0;
  Direction direction = Direction::to_coordinator;
  wire::Frame frame;
};

/// Loses, doubles, delays and so reorders frames, which is worse than TCP ever does.
class Network {
 public:
  Network(const Weather& weather, Random& random) : weather_(weather), random_(random) {}

  void send(Datagram datagram, Seconds now);
  std::optional<Datagram> take_due(Seconds now);
  Seconds next_arrival() const { return flying_.empty() ? never : flying_.begin()->first; }

  void cut(std::size_t machine, Direction direction, Seconds until) {
    cut_until_[{machine, direction}] = until;
  }

 private:
  const Weather& weather_;
  Random& random_;
  std::multimap<Seconds, Datagram> flying_;
  std::map<std::pair<std::size_t, Direction>, Seconds> cut_until_;
};

}  // namespace coord::sim
