#include "coordinator/schedule/closest_devices.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace coord::schedule {

std::vector<int> closest_devices(const std::vector<Device>& devices, std::vector<int> free,
                                 std::size_t count) {
  const auto position = [&](int index) {
    return std::tie(devices[index].numa, devices[index].pci, devices[index].index);
  };
  std::ranges::sort(free, {}, position);

  // In this order near devices are neighbours, so the best set is one of the windows.
  const auto spread_from = [&](std::size_t first) {
    std::set<std::optional<int>> numa_nodes;
    std::set<std::string_view> cards;
    for (std::size_t i = first; i < first + count; ++i) {
      numa_nodes.insert(devices[free[i]].numa);
      cards.insert(devices[free[i]].pci);
    }
    const auto between = std::ranges::count_if(devices, [&](const Device& device) {
      return position(device.index) > position(free[first]) &&
             position(device.index) < position(free[first + count - 1]);
    });
    return std::tuple(numa_nodes.size(), cards.size(), between);
  };
  std::size_t best = 0;
  for (std::size_t first = 1; first + count <= free.size(); ++first) {
    if (spread_from(first) < spread_from(best)) best = first;
  }
  std::vector<int> chosen(free.begin() + best, free.begin() + best + count);
  std::ranges::sort(chosen);
  return chosen;
}

}  // namespace coord::schedule
