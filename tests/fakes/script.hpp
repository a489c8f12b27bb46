#pragma once

// The fake vendor libraries answer from files under $FAKE_GPUS, which a test may change at any time. Each
// GPU has a folder, numbered from 0 in the library's order, with these files of decimal numbers:
//
//   bus     its PCI bus
//   total   its memory in bytes
//   used    bytes in use. Of several numbers, each reading takes one, and the last stays
//   ecc     uncorrectable errors so far
//   reset   if it exists, AMD's libraries remove it and report a reset of each GPU of the same `hive`
//   resetting  while it exists, the reset does not end, and the GPU does not work
//   status  what NVML's memory call returns
//   minor   the N of /dev/nvidiaN
//   mig     if it exists, MIG is on, with so many instances
//   hang    while it exists, the memory call hangs. In the folder 0, `hang_at_start` does that for init
//   blind   if it exists, readings leave out what processes allocate
//   numa    if it exists, the GPU is a NUMA node, as a GH200 is
//   mode    NVML's compute mode
//   worked  the microseconds for which kernels have run, from which comes how busy the GPU is
//   silent  if it exists, the library cannot tell how busy the GPU is
//
// runtime.hpp has the files that the fake CUDA, HIP and Level Zero read. What they allocate adds to `used`.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include <fcntl.h>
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

/// By the processes that are alive, each of which has a file `held-PID`.
inline std::uint64_t allocated(std::uint32_t gpu) {
  std::uint64_t bytes = 0;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(path_of(gpu, ""), missing)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("held-") && kill(std::stoi(name.substr(5)), 0) == 0)
      bytes += number(gpu, name.c_str());
  }
  return bytes;
}

inline std::uint64_t take_used(std::uint32_t gpu) {
  hang_on(gpu, "hang");
  std::ifstream file(path_of(gpu, "used"));
  std::uint64_t used = 0;
  if (std::string later; file >> used && std::getline(file, later) && !later.empty()) {
    std::ofstream(path_of(gpu, "used.next")) << later;
    std::rename(path_of(gpu, "used.next").c_str(), path_of(gpu, "used").c_str());
  }
  return used + (has(gpu, "blind") ? 0 : allocated(gpu));
}

/// Replaces the file at once, so that no reader finds it empty.
inline int set_number(std::uint32_t gpu, const std::string& name, std::uint64_t value) {
  const std::string draft = path_of(gpu, ("draft-" + name).c_str());
  std::ofstream(draft) << value;
  return std::rename(draft.c_str(), path_of(gpu, name.c_str()).c_str());
}

inline std::uint64_t microseconds_now() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

/// As with a real driver, the figure is for a period that has ended, and stands until the next one has.
inline int answer_busy_percent(std::uint32_t gpu, unsigned* percent) {
  constexpr int not_supported = 3;
  constexpr std::uint64_t period = 100'000;
  struct Sample {
    std::uint64_t at = 0;
    std::uint64_t worked = 0;
    std::uint64_t percent = 0;
  };
  static std::map<std::uint32_t, Sample> samples;
  if (has(gpu, "silent")) return not_supported;
  Sample& last = samples[gpu];
  if (const std::uint64_t now = microseconds_now(); now - last.at >= period) {
    const std::uint64_t worked = number(gpu, "worked");
    last = {now, worked, 100 * (worked - last.worked) / (now - last.at)};
  }
  *percent = static_cast<unsigned>(std::min<std::uint64_t>(last.percent, 100));
  return 0;
}

/// Stands for opening /dev/kfd, which the real libraries never undo.
inline int hold_kfd() {
  static const int file = open(path_of(0, "kfd").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
  return file < 0 ? 1 : 0;
}

/// Whether there was an event to report.
inline bool take_reset_event(std::uint32_t& gpu, int& kind) {
  static std::deque<std::pair<std::uint32_t, int>> events;
  for (std::uint32_t source = 0; source < gpu_count(); ++source) {
    if (std::remove(path_of(source, "reset").c_str()) != 0) continue;
    for (const int step : {devices::amd_reset_begins, devices::amd_reset_ends}) {
      events.emplace_back(source, step);
      for (std::uint32_t other = 0; other < gpu_count(); ++other) {
        if (other != source && has(source, "hive") && number(other, "hive") == number(source, "hive"))
          events.emplace_back(other, step);
      }
    }
  }
  if (events.empty()) return false;
  gpu = events.front().first;
  kind = events.front().second;
  if (kind == devices::amd_reset_ends && has(gpu, "resetting")) return false;
  events.pop_front();
  return true;
}

/// `unit` counts MIG instances from 1.
inline Handle handle_of(std::uintptr_t gpu, std::uintptr_t unit = 0) {
  return reinterpret_cast<Handle>((gpu + 1) << 8 | unit);
}
inline std::uint32_t gpu_of(Handle handle) { return (reinterpret_cast<std::uintptr_t>(handle) >> 8) - 1; }
inline std::uint32_t unit_of(Handle handle) { return reinterpret_cast<std::uintptr_t>(handle) & 0xff; }

inline std::string nvidia_uuid(std::uint32_t gpu, std::uint32_t unit) {
  const std::string card = "fa4e000" + std::to_string(gpu);
  return unit == 0 ? "GPU-" + card : "MIG-" + card + "-" + std::to_string(unit);
}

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
