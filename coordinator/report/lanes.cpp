#include "coordinator/report/lanes.hpp"

#include <algorithm>
#include <compare>
#include <limits>
#include <map>

namespace coord::report {
namespace {

/// Orders lanes by node, with "node-9" before "node-10", and GPUs before CPU slots.
struct LaneKey {
  static constexpr int cpu = std::numeric_limits<int>::max();

  std::size_t node_name_size = 0;
  std::string node;
  int device = cpu;
  int share = 0;

  auto operator<=>(const LaneKey&) const = default;
};

Lane& lane_at(std::map<LaneKey, Lane>& lanes, const Offer& offer, int device, int share) {
  const auto [place, is_new] = lanes.try_emplace({offer.name.size(), offer.name, device, share});
  if (is_new) {
    const bool is_gpu = device != LaneKey::cpu;
    std::string name = is_gpu ? fmt::format("GPU {}", device) : fmt::format("CPU {}", share);
    if (is_gpu && offer.slots_per_gpu > 1) name += fmt::format(".{}", share);
    place->second = {.node = offer.name, .name = std::move(name), .is_gpu = is_gpu};
  }
  return place->second;
}

}  // namespace

std::vector<Lane> lanes_of(const RunRecord& run) {
  std::map<LaneKey, Lane> lanes;
  for (const auto& [id, node] : run.nodes) {
    for (const Device& device : node.joined.offer.devices) lane_at(lanes, node.joined.offer, device.index, 0);
  }
  const auto add = [&](AttemptId id, NodeId node, const Lease& lease) {
    const Offer& offer = run.nodes.at(node).joined.offer;
    if (lease.devices.empty()) {
      lane_at(lanes, offer, LaneKey::cpu, lease.slot - offer.gpu_slots()).attempts.push_back(id);
    }
    const int share = lease.slot % std::max(offer.slots_per_gpu, 1);
    for (const int device : lease.devices) lane_at(lanes, offer, device, share).attempts.push_back(id);
  };
  for (const auto& [id, attempt] : run.attempts) {
    add(id, attempt.started.node, attempt.started.lease);
    for (const event::Peer& peer : attempt.started.peers) add(id, peer.node, peer.lease);
  }

  std::vector<Lane> ordered;
  ordered.reserve(lanes.size());
  for (auto& [key, lane] : lanes) {
    std::ranges::sort(lane.attempts, {},
                      [&](AttemptId id) { return std::pair(run.attempts.at(id).started.at, id); });
    ordered.push_back(std::move(lane));
  }
  return ordered;
}

}  // namespace coord::report
