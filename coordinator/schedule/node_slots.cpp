#include "coordinator/schedule/node_slots.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "coordinator/record/gpu_room.hpp"
#include "coordinator/schedule/closest_devices.hpp"

namespace coord::schedule {
namespace {

int free_among(std::span<const int> slots) { return static_cast<int>(std::ranges::count(slots, 0)); }

}  // namespace

NodeSlots::NodeSlots(NodeId id, const Offer& offer, Facts facts)
    : id_(id),
      offer_(offer),
      facts_(std::move(facts)),
      states_(offer.devices.size(), DeviceState::ready),
      holders_(offer.slots(), 0),
      occupancy_(offer.devices.size()) {}

void NodeSlots::set_resetting(int device, bool resetting) {
  if (resetting) {
    resetting_.insert(device);
  } else {
    resetting_.erase(device);
  }
}

void NodeSlots::retire_slot(int slot) {
  if (retired_slots_.insert(slot).second) ++holders_.at(slot);
}

void NodeSlots::limit_workers(int device, int most) {
  if (offer_.packs_gpus) occupancy_.limit_workers(device, most);
}

DeviceGroups NodeSlots::candidates(const Needs& needs, const Resources& avoid, Horizon horizon) const {
  if (needs.exclusive == Exclusive::node && !retired_slots_.empty()) return {};
  if (!needs_gpu(needs)) {
    const auto retired = std::distance(retired_slots_.lower_bound(offer_.gpu_slots()), retired_slots_.end());
    const bool fits = offer_.cpu_slots > retired && !avoid.contains({id_, Resource::cpu}) &&
                      holds(needs.when, {facts_, offer_.devices});
    return DeviceGroups(fits ? 1 : 0);
  }

  std::map<std::pair<Vendor, std::string_view>, std::vector<int>> by_arch;
  for (const Device& device : offer_.devices) {
    const DeviceState state = states_[device.index];
    const bool usable = horizon == Horizon::now ? state == DeviceState::ready : state != DeviceState::retired;
    const bool is_too_small = device.memory_bytes && needs.gpu_memory > device.memory_bytes;
    if (usable && !is_too_small && !avoid.contains({id_, device.index}) &&
        holds(needs.when, {facts_, offer_.devices, &device})) {
      by_arch[{device.vendor, device.arch}].push_back(device.index);
    }
  }
  DeviceGroups groups;
  for (auto& [arch, devices] : by_arch) {
    if (devices.size() >= least_gpus(needs, avoid)) groups.push_back(std::move(devices));
  }
  // A job that takes as many as it can should not settle for the odd card of a mixed machine.
  if (needs.gpus == GpuCount::all || needs.max_gpus > needs.min_gpus) {
    const auto granted = [&](const auto& group) {
      return needs.gpus == GpuCount::all ? group.size() : std::min<std::size_t>(group.size(), needs.max_gpus);
    };
    std::size_t most = 0;
    for (const auto& group : groups) most = std::max(most, granted(group));
    std::erase_if(groups, [&](const auto& group) { return granted(group) < most; });
  }
  return groups;
}

int NodeSlots::capacity(const Needs& needs, const DeviceGroups& groups) const {
  int here = 0;
  for (const auto& group : groups) {
    const int devices = static_cast<int>(group.size());
    if (group.empty()) {
      here += offer_.cpu_slots;
    } else if (may_share_gpu(needs)) {
      for (const int index : group) {
        const Device& device = offer_.devices[index];
        here += workers_with(claim_of(needs, offer_, device), offer_, device);
      }
    } else {
      here += needs.gpus == GpuCount::all ? 1 : std::max(1, devices / needs.max_gpus);
    }
  }
  return needs.exclusive == Exclusive::node || !needs.locks.empty() ? std::min(here, 1) : here;
}

bool NodeSlots::admits(const Needs& needs) const {
  if (needs.exclusive == Exclusive::node && (busy_slots() > 0 || !resetting_.empty())) return false;
  return std::ranges::none_of(needs.locks, [&](const std::string& lock) { return locks_.contains(lock); }) &&
         cpu_slots_claimed_ + cpu_slots_for(needs) <= offer_.cpu_slots;
}

std::optional<Lease> NodeSlots::free_lease(const Needs& needs, const std::vector<int>& devices,
                                           std::optional<Resource> reserved) const {
  if (devices.empty()) {
    const auto slot = std::find(holders_.begin() + offer_.gpu_slots(), holders_.end(), 0);
    if (slot == holders_.end()) return std::nullopt;
    return Lease{.slot = static_cast<int>(slot - holders_.begin())};
  }
  const int shares = offer_.slots_per_gpu;
  const auto open_shares = [&](int device) {
    return resetting_.contains(device) || reserved == Resource{id_, device} ? 0 : free_shares(device);
  };
  if (may_share_gpu(needs)) {
    const auto room = [&](int index) {
      const Device& device = offer_.devices[index];
      const int free = open_shares(index);
      if (free == 0 || free == shares) return free;
      const Claim claim = claim_of(needs, offer_, device);
      return claim.shares && occupancy_.admits(claim, offer_, device) ? free : 0;
    };
    const Device& emptiest = offer_.devices[*std::ranges::max_element(devices, {}, room)];
    if (room(emptiest.index) == 0) return std::nullopt;
    const auto slots = shares_of(emptiest.index);
    const auto share = static_cast<int>(std::ranges::find(slots, 0) - slots.begin());
    const int workers = workers_with(claim_of(needs, offer_, emptiest), offer_, emptiest);
    // It shapes a worker's environment, and each environment needs a server.
    const auto told = offer_.packs_gpus ? static_cast<int>(std::bit_floor<unsigned>(workers)) : workers;
    return Lease{emptiest.index * shares + share, {emptiest.index}, told};
  }
  const std::size_t count =
      needs.gpus == GpuCount::all ? devices.size() : std::min<std::size_t>(needs.max_gpus, devices.size());
  std::vector<int> free = devices;
  std::erase_if(free, [&](int device) { return open_shares(device) < shares; });
  if (free.size() < count) return std::nullopt;
  const auto chosen = closest_devices(offer_.devices, std::move(free), count);
  return Lease{.slot = chosen.front() * shares, .devices = chosen};
}

void NodeSlots::hold(const Lease& lease, const Needs& needs, int change) {
  for (const std::string& lock : needs.locks) {
    if (change > 0) {
      locks_.insert(lock);
    } else {
      locks_.erase(lock);
    }
  }
  cpu_slots_claimed_ += change * cpu_slots_for(needs);
  const int shares = offer_.slots_per_gpu;
  const std::vector<int>& devices = lease.devices;
  const Claim claim =
      devices.empty() ? cpu_claim() : claim_of(needs, offer_, offer_.devices[devices.front()]);
  occupancy_.count(claim, devices, change);
  if (needs.exclusive == Exclusive::node) {
    for (int& holders : holders_) holders += change;
  } else if (devices.empty() || claim.shares) {
    holders_[lease.slot] += change;
  } else {
    for (const int device : devices) {
      for (int share = 0; share < shares; ++share) holders_[device * shares + share] += change;
    }
  }
}

bool NodeSlots::may_keep(const Lease& lease) const {
  return !retired_slots_.contains(lease.slot) && std::ranges::all_of(lease.devices, [&](int device) {
    return state(device) == DeviceState::ready && !resetting_.contains(device) &&
           !occupancy_.is_over_limit(device);
  });
}

int NodeSlots::free_shares(int device) const { return free_among(shares_of(device)); }

int NodeSlots::busy_slots() const { return offer_.slots() - free_among(holders_); }

bool NodeSlots::has_free_gpu() const {
  return std::ranges::any_of(offer_.devices, [&](const Device& device) {
    return states_[device.index] == DeviceState::ready && free_shares(device.index) > 0;
  });
}

bool NodeSlots::has_free_cpu() const {
  return free_among(std::span(holders_).subspan(offer_.gpu_slots())) > 0;
}

std::span<const int> NodeSlots::shares_of(int device) const {
  return std::span(holders_).subspan(static_cast<std::size_t>(device) * offer_.slots_per_gpu,
                                     offer_.slots_per_gpu);
}

int NodeSlots::cpu_slots_for(const Needs& needs) const {
  return needs_gpu(needs) ? 0 : std::min(needs.cpu_slots, offer_.cpu_slots);
}

}  // namespace coord::schedule
