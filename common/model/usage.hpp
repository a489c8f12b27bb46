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
  COORD_FIELDS(startup, warmup, peak_device_bytes, imports)
};

}  // namespace coord
