#include "coordinator/schedule/place.hpp"

#include <algorithm>

namespace coord::schedule {

Resources Place::resources() const {
  if (lease.devices.empty()) return {{node, Resource::cpu}};
  Resources resources;
  for (const int device : lease.devices) resources.insert({node, device});
  return resources;
}

bool needs_gpu(const Needs& needs) { return needs.gpus == GpuCount::all || needs.max_gpus > 0; }

bool is_wide(const Needs& needs) {
  return needs.gpus == GpuCount::all || needs.max_gpus > 1 || needs.exclusive != Exclusive::no ||
         takes_several_cpu_slots(needs);
}

bool takes_several_cpu_slots(const Needs& needs) { return needs.cpu_slots > 1 && !needs_gpu(needs); }

std::size_t least_gpus(const Needs& needs, const Resources& avoid) {
  std::size_t had = 0;
  for (const Resource& resource : avoid)
    had = std::max<std::size_t>(had, std::ranges::count(avoid, resource.node, &Resource::node));
  if (needs.gpus != GpuCount::all) had = std::min<std::size_t>(had, needs.max_gpus);
  const std::size_t asked_for = std::max(needs.gpus == GpuCount::all ? 1 : needs.min_gpus, 1);
  return std::max(asked_for, had);
}

}  // namespace coord::schedule
