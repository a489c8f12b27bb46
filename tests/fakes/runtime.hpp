#pragma once

// What the fake CUDA, HIP and Level Zero have in common. Beside those of script.hpp, they read these files:
//
//   file          the path of the GPU's device file
//   denied        if it exists, a device cgroup forbids the GPU
//   speed         CUDA puts the fastest first, unless it is told otherwise
//   tiles         how many tiles Level Zero shows
//   copy_status   what a copy returns; `allocate_status` is that for an allocation
//   corrupt       if it exists, a copy to the GPU changes a bit
//   hang_in_copy  while it exists, a copy hangs
//
// and in the folder 0:
//
//   start_status  what starting the runtime returns
//   start_ms      how long that takes
//   start_crash   if it exists, starting aborts the process
//   masks_fail    if it exists, the runtime finds no GPU under any mask
//
// Each copy to a GPU adds a line with the process's id to its file `copies`.

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include <sys/file.h>
#include <sys/mman.h>

#include "tests/fakes/script.hpp"

namespace coord::fakes {

/// A GPU, or one of its tiles or MIG instances.
struct Unit {
  std::uint32_t gpu = 0;
  std::uint32_t part = 0;

  bool operator==(const Unit&) const = default;
};

using Units = std::vector<Unit>;

inline bool lacks_file(std::uint32_t gpu) {
  std::string path;
  return std::getline(std::ifstream(path_of(gpu, "file")), path) && access(path.c_str(), F_OK) != 0;
}

inline Units permitted_gpus() {
  Units units;
  for (std::uint32_t gpu = 0; gpu < gpu_count(); ++gpu) {
    if (!has(gpu, "denied")) units.push_back({gpu});
  }
  return units;
}

/// Null is no mask. Reading stops at the first entry that names nothing new, and the rest count from 0.
inline Units through_mask(const char* mask, const Units& units,
                          const std::map<std::string, Unit>& names = {}) {
  if (mask == nullptr) return units;
  Units left;
  std::istringstream entries(has(0, "masks_fail") ? "" : mask);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const bool is_index = !entry.empty() && entry.find_first_not_of("0123456789") == std::string::npos;
    if (is_index ? std::stoul(entry) >= units.size() : !names.contains(entry)) break;
    const Unit unit = is_index ? units[std::stoul(entry)] : names.at(entry);
    if (std::ranges::count(left, unit) > 0) break;
    left.push_back(unit);
  }
  return left;
}

inline int start_status() {
  if (has(0, "start_crash")) std::abort();
  usleep(1000 * number(0, "start_ms"));
  return static_cast<int>(number(0, "start_status"));
}

inline std::string bus_id(std::uint32_t gpu, const char* format) {
  char text[32];
  std::snprintf(text, sizeof text, format, static_cast<unsigned>(number(gpu, "bus")));
  return text;
}

/// Among all processes on the GPU.
class Turn {
 public:
  Turn(std::uint32_t gpu, const char* name)
      : file_(open(path_of(gpu, name).c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666)) {
    flock(file_, LOCK_EX);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { close(file_); }

 private:
  int file_;
};

inline std::uint64_t free_bytes(std::uint32_t gpu) {
  const std::uint64_t total = number(gpu, "total");
  return total - std::min(total, number(gpu, "used") + allocated(gpu));
}

/// Device memory is untouched pages of the process, so that much of it costs nothing.
inline int allocate(std::uint32_t gpu, std::size_t bytes, void** memory, int out_of_memory) {
  if (has(gpu, "allocate_status")) return static_cast<int>(number(gpu, "allocate_status"));
  const Turn turn(gpu, "allocator");
  if (bytes > free_bytes(gpu)) return out_of_memory;
  *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*memory == MAP_FAILED) return out_of_memory;
  const std::string name = "held-" + std::to_string(getpid());
  return set_number(gpu, name, number(gpu, name.c_str()) + bytes);
}

/// Takes so much of the GPU's time. Processes get it in slices, and a change between two of them costs some.
inline void compute(std::uint32_t gpu, std::uint64_t microseconds) {
  constexpr std::uint64_t slice = 20'000;
  constexpr std::uint64_t change = 1'000;
  for (std::uint64_t done = 0; done < microseconds;) {
    std::optional<Turn> next(std::in_place, gpu, "queue");  // Or whoever has just had a slice gets the next.
    const Turn turn(gpu, "engine");
    next.reset();
    const std::uint64_t began = microseconds_now();
    const bool changes = std::cmp_not_equal(number(gpu, "engine_user"), getpid());
    if (changes) set_number(gpu, "engine_user", getpid());
    usleep(std::min(slice, microseconds - done) + (changes ? change : 0));
    const std::uint64_t took = microseconds_now() - began;
    set_number(gpu, "worked", number(gpu, "worked") + took);
    done += took - (changes ? change : 0);
  }
}

inline int copy(std::uint32_t gpu, void* to, const void* from, std::size_t bytes, bool to_device) {
  constexpr int unknown_error = 999;
  hang_on(gpu, "hang_in_copy");
  if (has(gpu, "resetting")) return unknown_error;
  std::memcpy(to, from, bytes);
  if (to_device) std::ofstream(path_of(gpu, "copies"), std::ios::app) << getpid() << "\n";
  if (to_device && has(gpu, "corrupt")) static_cast<char*>(to)[bytes / 2] ^= 1;
  return static_cast<int>(number(gpu, "copy_status"));
}

}  // namespace coord::fakes
