#include <algorithm>

#include <fmt/core.h>

#include "coordinator/schedule/pool.hpp"

namespace coord::schedule {

/// The ranks of a job cannot mix kinds of GPU.
Pool::NodesByKind Pool::nodes_by_kind(const Needs& needs, const Resources& avoid, Horizon horizon) const {
  NodesByKind kinds;
  for (const auto& [id, node] : nodes_) {
    for (const std::vector<int>& devices : candidates(id, needs, avoid, horizon)) {
      NodesByKind::key_type kind;
      if (!devices.empty()) {
        const Device& device = node.slots.offer().devices[devices.front()];
        kind = {name_of(device.vendor), device.arch};
      }
      kinds[kind].push_back(id);
    }
  }
  return kinds;
}

bool Pool::has_team(const Needs& needs, const Resources& avoid, Horizon horizon, bool must_be_present) const {
  const auto counts = [&](NodeId id) { return nodes_.at(id).present || !must_be_present; };
  return std::ranges::any_of(nodes_by_kind(needs, avoid, horizon), [&](const auto& kind) {
    return std::ranges::count_if(kind.second, counts) >= needs.nodes;
  });
}

std::vector<Team> Pool::teams(const Needs& needs, const Resources& avoid) const {
  std::vector<Team> teams;
  for (auto& [kind, nodes] : nodes_by_kind(needs, avoid, Horizon::now)) {
    if (std::ssize(nodes) < needs.nodes) continue;
    Condition& when = teams.emplace_back(Team{needs, std::move(nodes)}).needs.when;
    if (needs_gpu(needs))
      when.all_of.push_back({.vendor = {std::string(kind.first)}, .arch = {std::string(kind.second)}});
  }
  return teams;
}

bool Pool::has_enough_open_nodes(const Needs& needs) const {
  return std::ssize(needs_gpu(needs) ? with_free_gpu_ : with_free_cpu_) >= needs.nodes;
}

void Pool::close(NodeId node, const Needs& needs) {
  const bool is_whole = needs.exclusive == Exclusive::node || !needs.locks.empty();
  closed_[node] = is_whole ? Closed::whole : needs_gpu(needs) ? Closed::gpus : Closed::cpus;
}

bool Pool::is_closed(NodeId node, const Needs& needs) const {
  const auto found = closed_.find(node);
  return found != closed_.end() && (needs.exclusive == Exclusive::node ||
                                    found->second != (needs_gpu(needs) ? Closed::cpus : Closed::gpus));
}

std::optional<std::string> Pool::explain_small_team(const Needs& needs) const {
  std::size_t most = 0;
  for (const auto& [kind, nodes] : nodes_by_kind(needs, {}, Horizon::now))
    most = std::max(most, nodes.size());
  if (most == 0) return std::nullopt;
  return fmt::format(
      "it needs {} at once{}, and the run has {} that can take it. Raise --nodes, or lower `nodes`",
      counted(needs.nodes, "agent"), needs_gpu(needs) ? ", with GPUs of one kind" : "", most);
}

}  // namespace coord::schedule
