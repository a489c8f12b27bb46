#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/fields.hpp"

namespace coord {

enum class Vendor { amd, nvidia, intel, aws };
constexpr Vendor last_of(Vendor) { return Vendor::aws; }
std::string_view name_of(Vendor vendor);

/// What a runtime can address: a GPU, a partition or tile of one, or a Neuron core.
struct Device {
  int index = 0;  ///< Its position among the devices that its agent offers.
  Vendor vendor = Vendor::amd;
  std::string arch;  ///< "gfx942", "sm_90". Texts are empty where unknown.
  std::string model;
  std::string pci;  ///< "0000:c1:00.0"
  std::optional<int> numa;
  std::optional<std::uint64_t> memory_bytes;
  std::optional<int> number;  ///< What `--devices` calls it: its index before any option left others out.
  bool shareable = true;      ///< Whether two processes may use it at once.
  std::uint64_t occupied_bytes = 0;  ///< By a display or the driver. Read only for `Offer::packs_gpus`.
  COORD_FIELDS(index, vendor, arch, model, pci, numa, memory_bytes, number, shareable, occupied_bytes)
};

/// What an agent's `--label` options say of it.
using Labels = std::map<std::string, std::string>;

/// What an agent offers. Slots are numbered with each device's shares first, then the CPU slots.
struct Offer {
  std::string name;
  std::vector<Device> devices;
  int slots_per_gpu = 1;
  int cpu_slots = 1;
  Labels labels;
  bool packs_gpus = false;  ///< A GPU takes as many workers as fit, and `slots_per_gpu` is only the most.
  int cores = 0;            ///< That it may use. 0 if unknown, as for the next.
  std::uint64_t memory_bytes = 0;
  COORD_FIELDS(name, devices, slots_per_gpu, cpu_slots, labels, packs_gpus, cores, memory_bytes)

  int gpu_slots() const { return static_cast<int>(devices.size()) * slots_per_gpu; }
  int slots() const { return gpu_slots() + cpu_slots; }
};

/// What one attempt holds on its node.
struct Lease {
  int slot = 0;              ///< Where its worker runs.
  std::vector<int> devices;  ///< Ascending indices.
  int gpu_workers = 1;       ///< How many workers may share its GPU.
  COORD_FIELDS(slot, devices, gpu_workers)

  bool operator==(const Lease&) const = default;
};

/// The `slots_per_gpu` of an offer that `packs_gpus`.
int most_workers_per_gpu(const Offer& offer);

/// "4 x gfx942, 1 x sm_90", or "no GPU".
std::string describe_devices(const std::vector<Device>& devices);

/// "GPU 2", "GPUs 0,1" or "CPU".
std::string describe_lease(const Lease& lease);

/// Reads "0,2-4". Nothing if it is malformed or absurdly long.
std::optional<std::vector<int>> parse_ranges(std::string_view text);

}  // namespace coord
