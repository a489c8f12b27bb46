#pragma once

#include "agent/devices/gpu.hpp"
#include "common/base/files.hpp"

namespace coord::devices {

/// The GPUs that hwloc finds, in PCI order, with their NUMA nodes and cores. Console chips and Intel graphics
/// without a compute driver are there as `left_out`. Throws an `Error` if `capture` is not an hwloc XML file.
Gpus read_pci_capture(const fs::path& capture, Tiles tiles);

/// The same for this machine. Where sysfs shows no GPU, hwloc is spared.
Gpus scan_pci(Tiles tiles);

}  // namespace coord::devices
