#pragma once

#include <cstddef>
#include <vector>

#include "common/model/device.hpp"

namespace coord::schedule {

/// The `count` of `free` that lie closest together: on the fewest NUMA nodes, then the fewest PCI devices,
/// then nearest in PCI order. Ascending.
std::vector<int> closest_devices(const std::vector<Device>& devices, std::vector<int> free,
                                 std::size_t count);

}  // namespace coord::schedule
