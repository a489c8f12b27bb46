#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"

namespace coord {

/// What one worker takes of its GPU and its machine.
struct Load {
  std::uint64_t device_bytes = 0;
  int busy_percent = 0;  ///< Of its time, in which the GPU works for it.
  int core_percent = 0;  ///< 100 for each core that it keeps busy.
  std::uint64_t host_bytes = 0;
  COORD_FIELDS(device_bytes, busy_percent, core_percent, host_bytes)

  bool operator==(const Load&) const = default;
};

/// What is known of a job on one architecture, for sharing a GPU with others.
struct GpuUse {
  std::string source;        ///< A digest of the file and the settings that all this holds for.
  std::optional<Load> load;  ///< Measured with a GPU to itself, as are the next four.
  std::string selection;     ///< Which of its tests ran. Empty for all.
  Seconds work{};
  std::size_t tests = 0;  ///< How many it collected. Zero if that is not known of this selection.
  int workers = 1;        ///< How many such jobs a GPU of that machine bears.
  int contention = 0;     ///< The `busy_percent` that would explain how much neighbours have slowed it.
  /// The skips that it has without neighbours: digests of the reasons, by digests of the tests.
  std::map<std::uint64_t, std::uint64_t> skips;
  COORD_FIELDS(source, load, selection, work, tests, workers, contention, skips)
};

}  // namespace coord
