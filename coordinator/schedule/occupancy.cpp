#include "coordinator/schedule/occupancy.hpp"

#include <algorithm>

#include "coordinator/record/gpu_room.hpp"

namespace coord::schedule {
namespace {

constexpr std::uint64_t gib = std::uint64_t{1} << 30U;
constexpr Load unknown_load{.core_percent = 100, .host_bytes = gib};
/// For a job that says what it takes of a GPU, which is asking to share one.
constexpr Load unknown_light_load{.core_percent = 25, .host_bytes = gib / 2};

/// With a `change` of -1, the bytes wrap around to the right result.
Load sum_of(const Load& sum, const Load& load, int change = 1) {
  return {sum.device_bytes + load.device_bytes * change, sum.busy_percent + load.busy_percent * change,
          sum.core_percent + load.core_percent * change, sum.host_bytes + load.host_bytes * change};
}

}  // namespace

Claim claim_of(const Needs& needs, const Offer& offer, const Device& device) {
  Claim claim{.shares = offer.slots_per_gpu > 1 && device.shareable && may_share_gpu(needs),
              .percent = needs.gpu_percent};
  const bool is_stated = needs.gpu_memory || needs.gpu_percent > 0;
  if (offer.packs_gpus) {
    const auto measured = needs.loads.find(device.arch);
    const bool is_measured = measured != needs.loads.end();
    claim.load = is_measured ? measured->second : is_stated ? unknown_light_load : unknown_load;
    const bool is_known = device.memory_bytes ? is_measured || is_stated : needs.gpu_percent > 0;
    claim.shares = claim.shares && is_known && !saturates_gpu(claim.load);
  }
  if (is_stated || !device.memory_bytes) {
    claim.load.device_bytes = needs.gpu_memory && device.memory_bytes
                                  ? *needs.gpu_memory
                                  : bytes_to_share(device) / 100 * needs.gpu_percent;
  }
  claim.shares = claim.shares && fits_gpu(claim.load, device);
  return claim;
}

Claim cpu_claim() { return {.load = unknown_load}; }

int workers_with(const Claim& claim, const Offer& offer, const Device& device) {
  if (!claim.shares) return 1;
  const int workers =
      claim.percent > 0 ? std::min(offer.slots_per_gpu, 100 / claim.percent) : offer.slots_per_gpu;
  if (offer.packs_gpus && device.memory_bytes)
    return std::min(workers, workers_that_fit(claim.load, offer, device));
  if (claim.load.device_bytes == 0) return workers;
  return static_cast<int>(std::min<std::uint64_t>(workers, bytes_to_share(device) / claim.load.device_bytes));
}

void Occupancy::count(const Claim& claim, const std::vector<int>& devices, int change) {
  machine_ = sum_of(machine_, claim.load, change);
  for (const int device : devices) {
    Gpu& gpu = gpus_[device];
    gpu.load = sum_of(gpu.load, claim.load, change);
    gpu.percent += claim.percent * change;
    gpu.workers += change;
  }
}

bool Occupancy::admits(const Claim& claim, const Offer& offer, const Device& device) const {
  const Gpu& gpu = gpus_[device.index];
  if (gpu.workers == 0) return true;
  if (gpu.percent + claim.percent > 100 || !fits_gpu(sum_of(gpu.load, claim.load), device)) return false;
  // A start takes a core, so more at once gain nothing. Spread out, their peaks of memory do not meet.
  return !offer.packs_gpus || (gpu.workers < gpu.most_workers && starting_ < std::max(offer.cores, 1) &&
                               fits_machine(sum_of(machine_, claim.load), offer));
}

}  // namespace coord::schedule
