#include "tests/sim/network.hpp"

#include <algorithm>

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
  Seconds& latest = latest_arrival_[{datagram.machine, datagram.direction, datagram.port}];
  latest = weather_.reorders ? arrival() : std::max(latest, arrival());
  flying_.emplace(latest, std::move(datagram));
}

std::optional<Datagram> Network::take_due(Seconds now) {
  if (next_arrival() > now) return std::nullopt;
  return std::move(flying_.extract(flying_.begin()).mapped());
}

}  // namespace coord::sim
