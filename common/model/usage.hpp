#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"

namespace coord {

/// What an attempt cost, apart from its tests.
struct Usage {
  Seconds startup{};  ///< Until it had collected, without `warmup`.
  Seconds warmup{};   ///< Spent waiting for its slot's server to come up.
  std::optional<std::uint64_t> peak_device_bytes;
  std::map<std::string, Seconds> imports;  ///< Slow packages that it imported itself, and could preload.
  // These are measured only on a GPU, as for `Load`, and from the end of its collection on.
  std::optional<int> busy_percent;
  std::optional<int> core_percent;
  std::optional<std::uint64_t> peak_host_bytes;
  COORD_FIELDS(startup, warmup, peak_device_bytes, imports, busy_percent, core_percent, peak_host_bytes)
};

}  // namespace coord
