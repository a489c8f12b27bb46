#include <algorithm>

#include <fmt/core.h>

#include "coordinator/schedule/pool.hpp"

namespace coord::schedule {

/// One for each kind of GPU, however small, since the ranks of a job cannot mix kinds.
std::vector<Team> Pool::all_teams(const Needs& needs, const Resources& avoid, Horizon horizon) const {
  std::map<Strings, Team> by_kind;
  for (const auto& [id, node] : nodes_) {
    for (const std::vector<int>& devices : candidates(id, needs, avoid, horizon)) {
      Condition kind;
      if (!devices.empty()) {
        const Device& device = node.offer.devices[devices.front()];
        kind = {.vendor = {std::string(name_of(device.vendor))}, .arch = {device.arch}};
      }
      const auto [team, is_new] =
          by_kind.try_emplace({join(kind.vendor, ""), join(kind.arch, "")}, Team{needs});
      if (is_new) team->second.needs.when.all_of.push_back(std::move(kind));
      team->second.nodes.push_back(id);
    }
  }
  std::vector<Team> teams;
  teams.reserve(by_kind.size());
  for (auto& [kind, team] : by_kind) teams.push_back(std::move(team));
  return teams;
}

bool Pool::has_team(const Needs& needs, const Resources& avoid, Horizon horizon, bool must_be_present) const {
  return std::ranges::any_of(all_teams(needs, avoid, horizon), [&](const Team& team) {
    const auto counts = [&](NodeId id) { return nodes_.at(id).present || !must_be_present; };
    return std::ranges::count_if(team.nodes, counts) >= needs.nodes;
  });
}

std::vector<Team> Pool::teams(const Needs& needs, const Resources& avoid) const {
  std::vector<Team> teams = all_teams(needs, avoid, Horizon::now);
  std::erase_if(teams, [&](const Team& team) { return std::ssize(team.nodes) < needs.nodes; });
  return teams;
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
  for (const Team& team : all_teams(needs, {}, Horizon::now)) most = std::max(most, team.nodes.size());
  if (most == 0) return std::nullopt;
  return fmt::format(
      "it needs {} at once{}, and the run has {} that can take it. Raise --nodes, or lower `nodes`",
      counted(needs.nodes, "agent"), needs_gpu(needs) ? ", with GPUs of one kind" : "", most);
}

}  // namespace coord::schedule
