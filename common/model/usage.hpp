#pragma once

#include <cstdint>
#include <optional>

#include "common/base/fields.hpp"
#include "common/base/time.hpp"
#include "common/model/import_facts.hpp"

namespace coord {

/// What an attempt cost, apart from its tests.
struct Usage {
  Seconds startup{};  ///< Until it had collected, without `warmup`.
  Seconds warmup{};   ///< Spent waiting for its slot's server to load what it shares.
  std::optional<std::uint64_t> peak_device_bytes;
  ImportFacts import_facts;
  // These are measured only on a GPU, as for `Load`, and from the end of its collection on.
  std::optional<int> busy_percent;
  std::optional<int> core_percent;
  std::optional<std::uint64_t> peak_host_bytes;
  COORD_FIELDS(startup, warmup, peak_device_bytes, import_facts, busy_percent, core_percent, peak_host_bytes)
};

}  // namespace coord
