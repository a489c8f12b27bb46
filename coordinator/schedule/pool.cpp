#include "coordinator/schedule/pool.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace coord::schedule {

void Pool::add(NodeId node, const Offer& offer, const Facts& facts) {
  for (auto& [id, earlier] : nodes_)
    earlier.came_back |= !earlier.present && earlier.slots.offer().name == offer.name;
  nodes_.insert_or_assign(node, Node{.slots = {node, offer, facts}});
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
  nodes_.at(resource.node).slots.set_state(resource.device, state);
  refresh(resource.node);
}

void Pool::set_resetting(Resource resource, bool resetting) {
  nodes_.at(resource.node).slots.set_resetting(resource.device, resetting);
  ++changes_;
}

DeviceState Pool::state(Resource resource) const {
  return resource.device == Resource::cpu ? DeviceState::ready
                                          : nodes_.at(resource.node).slots.state(resource.device);
}

void Pool::retire_slot(NodeId node, int slot) {
  nodes_.at(node).slots.retire_slot(slot);
  refresh(node);
}

void Pool::count_starting(NodeId node, int change) {
  nodes_.at(node).slots.count_starting(change);
  ++changes_;
}

void Pool::limit_workers(Resource resource, int most) {
  nodes_.at(resource.node).slots.limit_workers(resource.device, most);
  ++changes_;
}

DeviceGroups Pool::candidates(NodeId id, const Needs& needs, const Resources& avoid, Horizon horizon) const {
  const Node& node = nodes_.at(id);
  if (node.came_back || (!node.present && horizon == Horizon::now)) return {};
  if (horizon == Horizon::now && !needs.only_on.empty() && std::ranges::count(needs.only_on, id) == 0)
    return {};
  return node.slots.candidates(needs, avoid, horizon);
}

std::optional<Lease> Pool::free_lease(NodeId id, const Needs& needs, const Resources& avoid) const {
  const NodeSlots& slots = nodes_.at(id).slots;
  const bool whole_node = needs.exclusive == Exclusive::node;
  if (reserved_ && reserved_->node == id && (reserved_->whole_node || whole_node || needs_gpu(needs)))
    return std::nullopt;
  if (is_closed(id, needs) || !slots.admits(needs) || !run_locks_.allow(needs)) return std::nullopt;
  for (const auto& devices : candidates(id, needs, avoid, Horizon::now)) {
    if (auto lease = slots.free_lease(needs, devices, reserved_gpu_)) return lease;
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
  last_taken_ = place.node;
  hold(place, needs, 1);
}

void Pool::give_back(const Place& place, const Needs& needs) { hold(place, needs, -1); }

void Pool::hold(const Place& place, const Needs& needs, int change) {
  run_locks_.count(needs, change);
  nodes_.at(place.node).slots.hold(place.lease, needs, change);
  refresh(place.node);
}

void Pool::refresh(NodeId id) {
  ++changes_;
  const Node& node = nodes_.at(id);
  const auto list = [&](std::set<NodeId>& nodes, bool belongs) {
    if (belongs && node.present) {
      nodes.insert(id);
    } else {
      nodes.erase(id);
    }
  };
  list(with_free_gpu_, node.slots.has_free_gpu());
  list(with_free_cpu_, node.slots.has_free_cpu());
}

std::optional<NodeId> Pool::reserve(const Needs& needs, const Resources& avoid, std::optional<NodeId> before,
                                    Seconds until) {
  if (!run_locks_.allow(needs)) return std::nullopt;
  if (!avoid.empty() && !could_fit(needs, avoid, until)) return reserve(needs, {}, before, until);
  const auto will_do = [&](NodeId id) {
    return end_of(id) >= until && !candidates(id, needs, avoid, Horizon::now).empty();
  };
  const auto busy = [&](NodeId id) { return nodes_.at(id).slots.busy_slots(); };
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
    const NodeSlots& slots = nodes_.at(id).slots;
    for (const auto& group : candidates(id, needs, avoid, Horizon::now)) {
      for (const int device : group) {
        const int free = slots.free_shares(device);
        if (free == slots.offer().slots_per_gpu) continue;  // Something else keeps the job from it.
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
  const Node& node = nodes_.at(place.node);
  const bool is_reserved = closed_.contains(place.node) || (reserved_ && reserved_->node == place.node);
  return node.present && !is_reserved && node.slots.may_keep(place.lease);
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
  for (const auto& [id, node] : nodes_)
    total += node.slots.capacity(needs, candidates(id, needs, {}, Horizon::now));
  return total;
}

}  // namespace coord::schedule
