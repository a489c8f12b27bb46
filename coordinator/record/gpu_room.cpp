#include "coordinator/record/gpu_room.hpp"

#include <algorithm>

namespace coord {
namespace {

constexpr std::uint64_t filled_percent = 85;  ///< Of a GPU's memory, and of the machine's.
constexpr int saturating_percent = 80;
/// A little more than all of a GPU's time, since workers seldom want it at the same moment.
constexpr int most_busy_percent = 125;

Load times(const Load& load, int count) {
  return {load.device_bytes * count, load.busy_percent * count, load.core_percent * count,
          load.host_bytes * count};
}

}  // namespace

bool may_share_gpu(const Needs& needs) {
  const bool one_gpu = (needs.gpus == GpuCount::automatic && needs.max_gpus <= 1) ||
                       (needs.gpus == GpuCount::range && needs.max_gpus == 1);
  return one_gpu && needs.nodes == 1 && needs.exclusive == Exclusive::no && needs.gpu_percent < 100;
}

std::optional<Load> load_of(const Usage& usage) {
  if (!usage.peak_device_bytes) return std::nullopt;
  // A process that was too short to measure did little but start, which takes a core.
  return Load{*usage.peak_device_bytes, usage.busy_percent.value_or(0), usage.core_percent.value_or(100),
              usage.peak_host_bytes.value_or(0)};
}

Load larger_of(const Load& one, const Load& other) {
  return {std::max(one.device_bytes, other.device_bytes), std::max(one.busy_percent, other.busy_percent),
          std::max(one.core_percent, other.core_percent), std::max(one.host_bytes, other.host_bytes)};
}

std::uint64_t bytes_to_share(const Device& device) {
  const std::uint64_t total = device.memory_bytes.value_or(0);
  return (total - std::min(device.occupied_bytes, total)) / 100 * filled_percent;
}

bool fits_gpu(const Load& sum, const Device& device) {
  return sum.device_bytes <= bytes_to_share(device) && sum.busy_percent <= most_busy_percent;
}

bool fits_machine(const Load& sum, const Offer& offer) {
  return (offer.cores == 0 || sum.core_percent <= std::int64_t{100} * offer.cores) &&
         (offer.memory_bytes == 0 || sum.host_bytes <= offer.memory_bytes / 100 * filled_percent);
}

bool saturates_gpu(const Load& load) { return load.busy_percent > saturating_percent; }

int workers_that_fit(const Load& load, const Offer& offer, const Device& device) {
  if (!device.shareable || !device.memory_bytes || saturates_gpu(load)) return 1;
  const auto gpus = static_cast<int>(offer.devices.size());
  int workers = offer.packs_gpus ? offer.slots_per_gpu : most_workers_per_gpu(offer);
  while (workers > 1 &&
         !(fits_gpu(times(load, workers), device) && fits_machine(times(load, workers * gpus), offer)))
    --workers;
  return workers;
}

}  // namespace coord
