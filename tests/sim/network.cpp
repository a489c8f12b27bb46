#include "tests/sim/network.hpp"

namespace coord::sim {

void Network::send(Datagram datagram, Seconds now) {
  if (now >= weather_.calm_from) {
    flying_.emplace(now + Seconds(0.001), std::move(datagram));
    return;
  }
  if (now < cut_until_[{datagram.machine, datagram.direction}] || random_.chance(weather_.loss)) return;
  const auto arrival = [&] {
    return now + random_.time(0, random_.chance(0.1) ? weather_.longest_delay.count() : 0.002);
  };
  while (random_.chance(weather_.duplication)) flying_.emplace(arrival(), datagram);
  flying_.emplace(arrival(), std::move(datagram));
}

std::optional<Datagram> Network::take_due(Seconds now) {
  if (next_arrival() > now) return std::nullopt;
  return std::move(flying_.extract(flying_.begin()).mapped());
}

}  // namespace coord::sim
