#pragma once

#include "agent/devices/inventory.hpp"
#include "agent/devices/pci.hpp"
#include "common/base/time.hpp"

namespace coord::devices {

/// What stands in for parts of the real machine.
struct Sources {
  std::optional<fs::path> topology;
  std::optional<fs::path> kfd;
  std::optional<fs::path> dev;
  Tiles tiles = Tiles::flat;
  Seconds limit{};  ///< For each vendor library or tool.

  bool captured() const { return topology || kfd; }
};

/// Joins what the kernel, hwloc and the vendors' libraries know, by PCI address. Each GPU has either an
/// `ordinal` or a reason to be `left_out`. No mask is applied yet.
Inventory detect(const Sources& sources);

}  // namespace coord::devices
