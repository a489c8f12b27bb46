#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/devices/inventory.hpp"
#include "agent/devices/machine.hpp"

namespace coord::devices::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::uint64_t gib = 1 << 30;

inline Gpus some_gpus(Vendor vendor, int count) {
  Gpus gpus;
  for (int number = 0; number < count; ++number) {
    gpus.push_back({.device = {.index = number,
                               .vendor = vendor,
                               .pci = pci_address(0, number + 1, 0),
                               .memory_bytes = 64 * gib},
                    .ordinal = number,
                    .uuid = fmt::format("GPU-{}c{:04x}", static_cast<int>(vendor), number),
                    .file = fmt::format("{}{}", name_of(vendor), number)});
  }
  return gpus;
}

inline Inventory offering(const Gpus& gpus) { return {.gpus = gpus, .offered = gpus.size()}; }

}  // namespace coord::devices::test
