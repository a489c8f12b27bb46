#pragma once

#include "agent/devices/gpu.hpp"
#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::devices {

/// What detection found.
struct Inventory {
  /// Those on offer come first, each at its `device.index`. Then come those that are `left_out`.
  Gpus gpus;
  std::size_t offered = 0;
  /// Where the device files are. Nothing for a capture without `--dev`, where they do not count.
  std::optional<fs::path> dev;
  bool captured = false;  ///< It may describe another machine than the one whose runtimes are at hand.
  Seconds library_limit{15};
  std::string driver;
  Strings warnings;
};

/// Detects by the options, then narrows by the inherited masks and by the options. Throws an `Error` on one
/// that does not suit this machine.
Inventory take_inventory(const cli::OfferOptions& options, const Environment& inherited);

}  // namespace coord::devices
