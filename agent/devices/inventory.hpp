#pragma once

#include "agent/devices/gpu.hpp"
#include "common/base/environment.hpp"
#include "common/base/files.hpp"
#include "common/cli/arguments.hpp"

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

/// Detects by `cli::offer_options()`, then narrows by the inherited masks and by those options. Throws an
/// `Error` on a bad option.
Inventory take_inventory(const cli::Arguments& arguments, const Environment& inherited);

/// `--part I/N`: one of the equal parts of a machine that several agents share.
struct Part {
  std::size_t index = 1;
  std::size_t count = 1;

  static Part from(const cli::Arguments& arguments);

  /// The part has the items from `first` up to `last`, which it has not. Early parts get any odd ones.
  std::size_t first(std::size_t items) const { return (items * (index - 1) + count - 1) / count; }
  std::size_t last(std::size_t items) const { return (items * index + count - 1) / count; }
};

}  // namespace coord::devices
