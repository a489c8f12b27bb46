#include "coordinator/cluster/agent_retention.hpp"

#include <algorithm>

namespace coord::cluster {

Releases AgentRetention::drained(schedule::Scheduler* scheduler) {
  Releases releases;
  for (const NodeId node : standing_.draining()) {
    if (scheduler != nullptr && scheduler->node_needs().is_at_work(node)) {
      scheduler->drain_node(node);
      continue;
    }
    io_.say(fmt::format("{} is being restarted, and has left.", offer_of(node).name));
    releases.push_back({.node = node, .may_return = false});
  }
  return releases;
}

Releases AgentRetention::wanted_ahead(schedule::Scheduler* scheduler) {
  const int present = admission_.count(Admission::Stage::greeted);
  const bool is_held_up =
      scheduler == nullptr ? present < settings_.min_nodes
                           : !scheduler->running() && present == admission_.count(Admission::Stage::working);
  if (settings_.launched || !is_held_up) return {};
  Releases releases;
  for (const auto& [node, member] : admission_.members()) {
    if (!standing_.is_wanted_ahead(node)) continue;
    if (scheduler != nullptr) scheduler->let_go(node);
    releases.push_back({node, "another run goes first"});
  }
  return releases;
}

Releases AgentRetention::displaced(const schedule::Scheduler& scheduler) const {
  const int excess = admission_.count(Admission::Stage::working) - settings_.nodes;
  if (excess <= 0) return {};
  std::vector<NodeId> working;
  for (const auto& [node, member] : admission_.members()) {
    if (member.stage == Admission::Stage::working) working.push_back(node);
  }
  working.pop_back();  // The newest is the one that was invited.
  std::ranges::stable_sort(working, {}, [&](NodeId node) { return offer_of(node).devices.size(); });
  Releases releases;
  for (const NodeId node : working) {
    if (std::ssize(releases) == excess || scheduler.node_needs().is_at_work(node)) break;
    releases.push_back({node, "the run's remaining jobs need another agent"});
  }
  return releases;
}

/// A standing agent costs nothing to keep, unless another run has work for it.
Releases AgentRetention::unneeded(schedule::Scheduler& scheduler, Seconds now) {
  if (!settings_.gives_back && !standing_.has_rivals()) return {};
  const auto comeback = settings_.gives_back ? schedule::Comeback::slow : schedule::Comeback::quick;
  Releases releases;
  for (const NodeId node : scheduler.node_needs().unneeded(now, comeback)) {
    if (!settings_.gives_back && !standing_.is_wanted_elsewhere(node)) continue;
    const std::size_t gpus = offer_of(node).devices.size();
    const bool is_largest = std::ranges::none_of(
        run_.nodes, [&](const auto& other) { return other.second.joined.offer.devices.size() > gpus; });
    if (settings_.launched && is_largest && !scheduler.has_waiting_work()) {
      surplus_gpus_ = gpus;
      io_.withdraw_requests();
    }
    scheduler.let_go(node);
    releases.push_back(give_back(node));
  }
  return releases;
}

Releases AgentRetention::latecomers(const schedule::Scheduler& scheduler) {
  if (scheduler.has_waiting_work()) surplus_gpus_.reset();
  if (!surplus_gpus_) return {};
  Releases releases;
  for (const auto& [node, member] : admission_.members()) {
    if (member.stage != Admission::Stage::working && member.hello.offer.devices.size() <= *surplus_gpus_)
      releases.push_back(give_back(node));
  }
  return releases;
}

Release AgentRetention::give_back(NodeId node) {
  if (settings_.gives_back) io_.give_back(offer_of(node).name);
  return {node, "the run's remaining work cannot use it"};
}

void AgentRetention::on_left(NodeId node) {
  if (settings_.gives_back) replaceable_.insert(node);
}

bool AgentRetention::replace_missed(const schedule::Scheduler& scheduler, Seconds now) {
  const auto missed = std::ranges::find_if(
      replaceable_, [&](NodeId node) { return scheduler.node_needs().misses(node, now); });
  if (missed == replaceable_.end()) return false;
  io_.replace(run_.nodes.at(*missed).name());
  replaceable_.erase(missed);
  surplus_gpus_.reset();
  return true;
}

}  // namespace coord::cluster
