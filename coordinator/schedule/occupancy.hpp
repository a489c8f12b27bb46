#pragma once

#include <limits>
#include <vector>

#include "common/model/job.hpp"

namespace coord::schedule {

/// What a job takes of one GPU and its machine.
struct Claim {
  bool shares = false;  ///< Otherwise it takes all of the GPU's slots.
  Load load;
  int percent = 0;  ///< As `Needs::gpu_percent`.
};

Claim claim_of(const Needs& needs, const Offer& offer, const Device& device);
/// The same for a CPU slot.
Claim cpu_claim();
/// How many workers with this claim the GPU takes.
int workers_with(const Claim& claim, const Offer& offer, const Device& device);

/// What the workers of one node have claimed, beyond their slots.
class Occupancy {
 public:
  explicit Occupancy(std::size_t gpus = 0) : gpus_(gpus) {}

  /// `change` is 1 as a worker comes, and -1 as it goes.
  void count(const Claim& claim, const std::vector<int>& devices, int change);
  void count_starting(int change) { starting_ += change; }
  void limit_workers(int device, int most) { gpus_.at(device).most_workers = most; }

  /// Whether one more worker with a claim that `shares` fits. A GPU without workers takes any.
  bool admits(const Claim& claim, const Offer& offer, const Device& device) const;
  bool is_over_limit(int device) const { return gpus_[device].workers > gpus_[device].most_workers; }

 private:
  struct Gpu {
    Load load;
    int percent = 0;
    int workers = 0;
    int most_workers = std::numeric_limits<int>::max();
  };

  std::vector<Gpu> gpus_;
  Load machine_;
  int starting_ = 0;  ///< Workers that are importing and collecting.
};

}  // namespace coord::schedule
