#pragma once

#include <compare>
#include <set>

#include "common/model/job.hpp"

/// Where a job runs, and how much of a node it takes.
namespace coord::schedule {

/// One GPU, or a node's CPU slots.
struct Resource {
  static constexpr int cpu = -1;

  NodeId node = 0;
  int device = cpu;

  auto operator<=>(const Resource&) const = default;
};
using Resources = std::set<Resource>;

struct Place {
  NodeId node = 0;
  Lease lease;

  Resources resources() const;
};

bool needs_gpu(const Needs& needs);
/// Whether the job takes more than one slot at once, and could starve without a reservation.
bool is_wide(const Needs& needs);
bool takes_several_cpu_slots(const Needs& needs);
/// A try elsewhere needs as many GPUs as the one that failed on `avoid`: on fewer, its tests may pass or
/// skip.
std::size_t least_gpus(const Needs& needs, const Resources& avoid = {});

}  // namespace coord::schedule
