#include "coordinator/schedule/pool.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include <fmt/core.h>

#include "coordinator/record/gpu_room.hpp"
#include "coordinator/schedule/closest_devices.hpp"

namespace coord::schedule {
namespace {

std::size_t least_gpus(const Needs& needs) {
  return std::max(needs.gpus == GpuCount::all ? 1 : needs.min_gpus, 1);
}

/// A try elsewhere needs as many GPUs as the one that failed: on fewer, its tests may pass or skip.
std::size_t least_gpus(const Needs& needs, const Resources& avoid) {
  std::size_t had = 0;
  for (const Resource& resource : avoid)
    had = std::max<std::size_t>(had, std::ranges::count(avoid, resource.node, &Resource::node));
  if (needs.gpus != GpuCount::all) had = std::min<std::size_t>(had, needs.max_gpus);
  return std::max(least_gpus(needs), had);
}

std::span<const int> shares_of(const Offer& offer, const std::vector<int>& holders, int device) {
  return std::span(holders).subspan(static_cast<std::size_t>(device) * offer.slots_per_gpu,
                                    offer.slots_per_gpu);
}

int cpu_slots_for(const Needs& needs, const Offer& offer) {
  return needs_gpu(needs) ? 0 : std::min(needs.cpu_slots, offer.cpu_slots);
}
bool takes_several_cpu_slots(const Needs& needs) { return needs.cpu_slots > 1 && !needs_gpu(needs); }

int free_among(std::span<const int> slots) { return static_cast<int>(std::ranges::count(slots, 0)); }

}  // namespace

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

void Pool::add(NodeId node, const Offer& offer, const Facts& facts) {
  for (auto& [id, earlier] : nodes_)
    earlier.came_back |= !earlier.present && earlier.offer.name == offer.name;
  nodes_[node] = {.offer = offer,
                  .facts = facts,
                  .states = std::vector(offer.devices.size(), DeviceState::ready),
                  .holders = std::vector(offer.slots(), 0),
                  .occupancy = Occupancy(offer.devices.size())};
  if (offer.slots_per_gpu > 1 && !offer.devices.empty()) sharing_nodes_.insert(node);
  refresh(node);
}

void Pool::remove(NodeId node) {
  nodes_.at(node).present = false;
  refresh(node);
}

void Pool::let_go(NodeId node) {
  nodes_.at(node).was_let_go = true;
  remove(node);
}

Seconds Pool::latest_end(const Needs& needs) const {
  Seconds latest = -never;
  for (const auto& [id, node] : nodes_) {
    if (node.present && node.ends_at > latest && !candidates(id, needs, {}, Horizon::now).empty())
      latest = node.ends_at;
  }
  return latest;
}

std::vector<NodeId> Pool::present_nodes() const {
  std::vector<NodeId> present;
  for (const auto& [id, node] : nodes_) {
    if (node.present) present.push_back(id);
  }
  return present;
}

bool Pool::suits(NodeId node, const Needs& needs, const Resources& avoid) const {
  return !candidates(node, needs, avoid, Horizon::later).empty();
}

void Pool::set_state(Resource resource, DeviceState state) {
  nodes_.at(resource.node).states.at(resource.device) = state;
  refresh(resource.node);
}

void Pool::set_resetting(Resource resource, bool resetting) {
  std::set<int>& devices = nodes_.at(resource.node).resetting;
  ++changes_;
  if (resetting) {
    devices.insert(resource.device);
  } else {
    devices.erase(resource.device);
  }
}

DeviceState Pool::state(Resource resource) const {
  return resource.device == Resource::cpu ? DeviceState::ready
                                          : nodes_.at(resource.node).states.at(resource.device);
}

void Pool::retire_slot(NodeId node, int slot) {
  Node& found = nodes_.at(node);
  if (found.retired_slots.insert(slot).second) ++found.holders.at(slot);
  refresh(node);
}

void Pool::count_starting(NodeId node, int change) {
  nodes_.at(node).occupancy.count_starting(change);
  ++changes_;
}

void Pool::limit_workers(Resource resource, int most) {
  Node& node = nodes_.at(resource.node);
  if (node.offer.packs_gpus) node.occupancy.limit_workers(resource.device, most);
  ++changes_;
}

std::vector<std::vector<int>> Pool::candidates(NodeId id, const Needs& needs, const Resources& avoid,
                                               Horizon horizon) const {
  const Node& node = nodes_.at(id);
  if (node.came_back || (!node.present && horizon == Horizon::now)) return {};
  if (horizon == Horizon::now && !needs.only_on.empty() && std::ranges::count(needs.only_on, id) == 0)
    return {};
  if (needs.exclusive == Exclusive::node && !node.retired_slots.empty()) return {};
  if (!needs_gpu(needs)) {
    const auto retired =
        std::distance(node.retired_slots.lower_bound(node.offer.gpu_slots()), node.retired_slots.end());
    const bool fits = node.offer.cpu_slots > retired && !avoid.contains({id, Resource::cpu}) &&
                      holds(needs.when, {node.facts, node.offer.devices});
    return std::vector<std::vector<int>>(fits ? 1 : 0);
  }

  std::map<std::pair<Vendor, std::string_view>, std::vector<int>> by_arch;
  for (const Device& device : node.offer.devices) {
    const DeviceState state = node.states[device.index];
    const bool usable = horizon == Horizon::now ? state == DeviceState::ready : state != DeviceState::retired;
    const bool is_too_small = device.memory_bytes && needs.gpu_memory > device.memory_bytes;
    if (usable && !is_too_small && !avoid.contains({id, device.index}) &&
        holds(needs.when, {node.facts, node.offer.devices, &device})) {
      by_arch[{device.vendor, device.arch}].push_back(device.index);
    }
  }
  std::vector<std::vector<int>> groups;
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

std::optional<Lease> Pool::free_gpus(NodeId id, const Needs& needs, const std::vector<int>& devices) const {
  const Node& node = nodes_.at(id);
  const int shares = node.offer.slots_per_gpu;
  const auto free_shares = [&](int device) {
    const bool is_held_back = node.resetting.contains(device) || reserved_gpu_ == Resource{id, device};
    return is_held_back ? 0 : free_among(shares_of(node.offer, node.holders, device));
  };
  if (may_share_gpu(needs)) {
    const auto room = [&](int index) {
      const Device& device = node.offer.devices[index];
      const int free = free_shares(index);
      if (free == 0 || free == shares) return free;
      const Claim claim = claim_of(needs, node.offer, device);
      return claim.shares && node.occupancy.admits(claim, node.offer, device) ? free : 0;
    };
    const Device& emptiest = node.offer.devices[*std::ranges::max_element(devices, {}, room)];
    if (room(emptiest.index) == 0) return std::nullopt;
    const auto slots = shares_of(node.offer, node.holders, emptiest.index);
    const auto share = static_cast<int>(std::ranges::find(slots, 0) - slots.begin());
    const int workers = workers_with(claim_of(needs, node.offer, emptiest), node.offer, emptiest);
    // It shapes a worker's environment, and each environment needs a server.
    const auto told = node.offer.packs_gpus ? static_cast<int>(std::bit_floor<unsigned>(workers)) : workers;
    return Lease{emptiest.index * shares + share, {emptiest.index}, told};
  }
  const std::size_t count =
      needs.gpus == GpuCount::all ? devices.size() : std::min<std::size_t>(needs.max_gpus, devices.size());
  std::vector<int> free = devices;
  std::erase_if(free, [&](int device) { return free_shares(device) < shares; });
  if (free.size() < count) return std::nullopt;
  const auto chosen = closest_devices(node.offer.devices, std::move(free), count);
  return Lease{.slot = chosen.front() * shares, .devices = chosen};
}

std::optional<Lease> Pool::free_lease(NodeId id, const Needs& needs, const Resources& avoid) const {
  const Node& node = nodes_.at(id);
  const bool whole_node = needs.exclusive == Exclusive::node;
  if (reserved_ && reserved_->node == id && (reserved_->whole_node || whole_node || needs_gpu(needs)))
    return std::nullopt;
  if (is_closed(id, needs)) return std::nullopt;
  if (whole_node && (free_among(node.holders) < node.offer.slots() || !node.resetting.empty()))
    return std::nullopt;
  if (std::ranges::any_of(needs.locks, [&](const std::string& lock) { return node.locks.contains(lock); }))
    return std::nullopt;
  if (!run_locks_.allow(needs) ||
      node.cpu_slots_claimed + cpu_slots_for(needs, node.offer) > node.offer.cpu_slots)
    return std::nullopt;

  for (const auto& devices : candidates(id, needs, avoid, Horizon::now)) {
    if (devices.empty()) {
      const auto slot = std::find(node.holders.begin() + node.offer.gpu_slots(), node.holders.end(), 0);
      if (slot != node.holders.end()) return Lease{.slot = static_cast<int>(slot - node.holders.begin())};
    } else if (auto lease = free_gpus(id, needs, devices)) {
      return lease;
    }
  }
  return std::nullopt;
}

std::optional<Place> Pool::find(const Needs& needs, const Resources& avoid, Seconds until) const {
  const std::set<NodeId>& open = needs_gpu(needs) ? with_free_gpu_ : with_free_cpu_;
  if (open.empty()) return std::nullopt;
  if (!avoid.empty() && !could_fit(needs, avoid, until)) return find(needs, {}, until);
  auto node = open.upper_bound(last_taken_);
  for (std::size_t tried = 0; tried < open.size(); ++tried, ++node) {
    if (node == open.end()) node = open.begin();
    if (end_of(*node) < until) continue;
    if (auto lease = free_lease(*node, needs, avoid)) return Place{*node, std::move(*lease)};
  }
  return std::nullopt;
}

void Pool::take(const Place& place, const Needs& needs) {
  nodes_.at(place.node).locks.insert(needs.locks.begin(), needs.locks.end());
  last_taken_ = place.node;
  hold(place, needs, 1);
}

void Pool::give_back(const Place& place, const Needs& needs) {
  for (const std::string& lock : needs.locks) nodes_.at(place.node).locks.erase(lock);
  hold(place, needs, -1);
}

void Pool::hold(const Place& place, const Needs& needs, int change) {
  Node& node = nodes_.at(place.node);
  run_locks_.count(needs, change);
  node.cpu_slots_claimed += change * cpu_slots_for(needs, node.offer);
  const int shares = node.offer.slots_per_gpu;
  const std::vector<int>& devices = place.lease.devices;
  const Claim claim =
      devices.empty() ? cpu_claim() : claim_of(needs, node.offer, node.offer.devices[devices.front()]);
  node.occupancy.count(claim, devices, change);
  if (needs.exclusive == Exclusive::node) {
    for (int& holders : node.holders) holders += change;
  } else if (devices.empty() || claim.shares) {
    node.holders[place.lease.slot] += change;
  } else {
    for (const int device : devices) {
      for (int share = 0; share < shares; ++share) node.holders[device * shares + share] += change;
    }
  }
  refresh(place.node);
}

void Pool::refresh(NodeId id) {
  ++changes_;
  const Node& node = nodes_.at(id);
  const bool free_gpu = std::ranges::any_of(node.offer.devices, [&](const Device& device) {
    return node.states[device.index] == DeviceState::ready &&
           free_among(shares_of(node.offer, node.holders, device.index)) > 0;
  });
  const bool free_cpu = free_among(std::span(node.holders).subspan(node.offer.gpu_slots())) > 0;
  const auto list = [&](std::set<NodeId>& nodes, bool belongs) {
    if (belongs && node.present) {
      nodes.insert(id);
    } else {
      nodes.erase(id);
    }
  };
  list(with_free_gpu_, free_gpu);
  list(with_free_cpu_, free_cpu);
}

std::optional<NodeId> Pool::reserve(const Needs& needs, const Resources& avoid, std::optional<NodeId> before,
                                    Seconds until) {
  if (!run_locks_.allow(needs)) return std::nullopt;
  if (!avoid.empty() && !could_fit(needs, avoid, until)) return reserve(needs, {}, before, until);
  const auto will_do = [&](NodeId id) {
    return end_of(id) >= until && !candidates(id, needs, avoid, Horizon::now).empty();
  };
  const auto busy = [&](NodeId id) {
    return nodes_.at(id).offer.slots() - free_among(nodes_.at(id).holders);
  };
  std::optional<NodeId> chosen = before && will_do(*before) ? before : std::nullopt;
  if (!chosen) {
    for (const auto& [id, node] : nodes_) {
      if (will_do(id) && (!chosen || busy(id) < busy(*chosen))) chosen = id;
    }
  }
  if (chosen)
    reserved_ = {*chosen, needs.exclusive == Exclusive::node || !needs.locks.empty() ||
                              takes_several_cpu_slots(needs)};
  return chosen;
}

void Pool::reserve_gpu(const Needs& needs, const Resources& avoid) {
  if (reserved_gpu_ || sharing_nodes_.empty() || with_free_gpu_.empty() || !needs_gpu(needs) ||
      is_wide(needs) || !needs.locks.empty() || !run_locks_.allow(needs)) {
    return;
  }
  if (!avoid.empty() && !could_fit(needs, avoid)) return reserve_gpu(needs, {});
  int most_free = 0;
  for (const NodeId id : sharing_nodes_) {
    const Node& node = nodes_.at(id);
    for (const auto& group : candidates(id, needs, avoid, Horizon::now)) {
      for (const int device : group) {
        const int free = free_among(shares_of(node.offer, node.holders, device));
        if (free == node.offer.slots_per_gpu) continue;  // Something else keeps the job from it.
        if (free > most_free) reserved_gpu_ = {id, device};
        most_free = std::max(most_free, free);
      }
    }
  }
}

void Pool::cancel_reservation() {
  reserved_.reset();
  reserved_gpu_.reset();
}

bool Pool::may_keep(const Place& place) const {
  if (closed_.contains(place.node) || !nodes_.at(place.node).present) return false;
  if ((reserved_ && reserved_->node == place.node) ||
      nodes_.at(place.node).retired_slots.contains(place.lease.slot))
    return false;
  return std::ranges::all_of(place.lease.devices, [&](int device) {
    return state({place.node, device}) == DeviceState::ready &&
           !nodes_.at(place.node).resetting.contains(device) &&
           !nodes_.at(place.node).occupancy.is_over_limit(device);
  });
}

bool Pool::could_fit(const Needs& needs, const Resources& avoid, Seconds until) const {
  if (needs.nodes > 1) return has_team(needs, avoid, Horizon::now, true);
  return std::ranges::any_of(nodes_, [&](const auto& node) {
    return node.second.ends_at >= until && !candidates(node.first, needs, avoid, Horizon::now).empty();
  });
}

std::vector<NodeId> Pool::nodes_for(const Needs& needs) const {
  std::vector<NodeId> found;
  for (const auto& [id, node] : nodes_) {
    if (!candidates(id, needs, {}, Horizon::now).empty()) found.push_back(id);
  }
  return found;
}

bool Pool::could_fit_later(const Needs& needs) const {
  if (needs.nodes > 1) return has_team(needs, {}, Horizon::later, false);
  return std::ranges::any_of(
      nodes_, [&](const auto& node) { return !candidates(node.first, needs, {}, Horizon::later).empty(); });
}

bool Pool::could_fit_present_nodes(const Needs& needs) const {
  if (needs.nodes > 1) return has_team(needs, {}, Horizon::later, true);
  return std::ranges::any_of(nodes_, [&](const auto& node) {
    return node.second.present && !candidates(node.first, needs, {}, Horizon::later).empty();
  });
}

std::string Pool::explain_misfit(const Needs& needs) const {
  if (auto reason = needs.nodes > 1 ? explain_small_team(needs) : std::nullopt) return *reason;
  if (!needs_gpu(needs))
    return "it needs a CPU slot, and no node has one for it. Raise --slots or add a node";
  Needs one = needs;
  one.gpu_memory.reset();
  if (needs.gpu_memory && could_fit(one)) {
    return fmt::format("it needs {} of GPU memory, and no GPU in service has that much. Lower `gpu_memory`",
                       format_bytes(*needs.gpu_memory));
  }
  one.gpus = GpuCount::all;
  std::size_t most = 0;
  for (const auto& [id, node] : nodes_) {
    for (const auto& group : candidates(id, one, {}, node.was_let_go ? Horizon::later : Horizon::now))
      most = std::max(most, group.size());
  }
  return fmt::format("it needs {} on one node; the largest has {} in service. Lower `gpus` or add a node",
                     counted(least_gpus(needs), "GPU"), most);
}

int Pool::capacity(const Needs& needs) const {
  int total = 0;
  for (const auto& [id, node] : nodes_) {
    int here = 0;
    for (const auto& group : candidates(id, needs, {}, Horizon::now)) {
      const int devices = static_cast<int>(group.size());
      if (group.empty()) {
        here += node.offer.cpu_slots;
      } else if (may_share_gpu(needs)) {
        for (const int index : group) {
          const Device& device = node.offer.devices[index];
          here += workers_with(claim_of(needs, node.offer, device), node.offer, device);
        }
      } else {
        here += needs.gpus == GpuCount::all ? 1 : std::max(1, devices / needs.max_gpus);
      }
    }
    total += needs.exclusive == Exclusive::node || !needs.locks.empty() ? std::min(here, 1) : here;
  }
  return total;
}

}  // namespace coord::schedule
