#pragma once

// The fake vendor libraries answer from files under $FAKE_GPUS, which a test may change at any time. Each
// GPU has a folder, numbered from 0 in the library's order, with these files of decimal numbers:
//
//   bus     its PCI bus
//   total   its memory in bytes
//   used    bytes in use. Of several numbers, each reading takes one, and the last stays
//   ecc     uncorrectable errors so far
//   reset   if it exists, AMD's libraries report a reset, and remove it
//   status  what NVML's memory call returns
//   minor   the N of /dev/nvidiaN
//   mig     if it exists, MIG is on, with so many instances
//   hang    while it exists, the memory call hangs. In the folder 0, `hang_at_start` does that for init

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include <unistd.h>

#include "agent/devices/vendor_api.hpp"

namespace coord::fakes {

using devices::Handle;

inline std::string path_of(std::uint32_t gpu, const char* name) {
  const char* folder = std::getenv("FAKE_GPUS");
  return std::string(folder ? folder : "/nonexistent") + "/" + std::to_string(gpu) + "/" + name;
}

inline bool has(std::uint32_t gpu, const char* name) { return access(path_of(gpu, name).c_str(), F_OK) == 0; }

inline std::uint64_t number(std::uint32_t gpu, const char* name, std::uint64_t otherwise = 0) {
  std::uint64_t value = 0;
  return std::ifstream(path_of(gpu, name)) >> value ? value : otherwise;
}

inline void hang_on(std::uint32_t gpu, const char* name) {
  while (has(gpu, name)) usleep(20'000);
}

inline std::uint32_t gpu_count() {
  std::uint32_t count = 0;
  while (has(count, "bus")) ++count;
  return count;
}

inline std::uint64_t take_used(std::uint32_t gpu) {
  hang_on(gpu, "hang");
  std::ifstream file(path_of(gpu, "used"));
  std::uint64_t used = 0;
  if (std::string later; file >> used && std::getline(file, later) && !later.empty()) {
    std::ofstream(path_of(gpu, "used.next")) << later;
    std::rename(path_of(gpu, "used.next").c_str(), path_of(gpu, "used").c_str());
  }
  return used;
}

/// Whether there was a reset to report, and of which GPU.
inline bool take_reset(std::uint32_t& gpu) {
  for (gpu = 0; gpu < gpu_count(); ++gpu) {
    if (std::remove(path_of(gpu, "reset").c_str()) == 0) return true;
  }
  return false;
}

/// `unit` counts MIG instances from 1.
inline Handle handle_of(std::uintptr_t gpu, std::uintptr_t unit = 0) {
  return reinterpret_cast<Handle>((gpu + 1) << 8 | unit);
}
inline std::uint32_t gpu_of(Handle handle) { return (reinterpret_cast<std::uintptr_t>(handle) >> 8) - 1; }
inline std::uint32_t unit_of(Handle handle) { return reinterpret_cast<std::uintptr_t>(handle) & 0xff; }

/// Stores a result and gives the status for success.
template <class Place, class Value>
int answer(Place* place, Value value) {
  *place = static_cast<Place>(value);
  return 0;
}

inline int answer_text(char* place, std::size_t size, const std::string& text) {
  std::snprintf(place, size, "%s", text.c_str());
  return 0;
}

}  // namespace coord::fakes
