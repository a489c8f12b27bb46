#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "common/wire/frame.hpp"
#include "tests/sim/story.hpp"

namespace coord::sim {

enum class Direction { to_coordinator, to_agent };

/// Where agents look for runs.
inline constexpr int first_port = 1;

struct Datagram {
  std::size_t machine = 0;
  Direction direction = Direction::to_coordinator;
  wire::Frame frame;
  int port = first_port;  ///< At the coordinator's end.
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

  void listen(int port) { listeners_[port] = ++listeners_so_far_; }
  void close(int port) { listeners_.erase(port); }
  /// Differs for each process that has had the port, and is 0 while none has.
  int listener_at(int port) const { return listeners_.contains(port) ? listeners_.at(port) : 0; }

 private:
  const Weather& weather_;
  Random& random_;
  std::multimap<Seconds, Datagram> flying_;
  std::map<std::pair<std::size_t, Direction>, Seconds> cut_until_;
  std::map<std::tuple<std::size_t, Direction, int>, Seconds> latest_arrival_;
  std::map<int, int> listeners_;
  int listeners_so_far_ = 0;
};

}  // namespace coord::sim
