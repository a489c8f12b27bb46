#include "coordinator/terminal/efficiency.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

namespace coord::terminal {
namespace {

using Timed = std::pair<std::string, Seconds>;

Seconds length_of(const AttemptRecord& attempt) {
  return std::max(attempt.ended->at - attempt.started.at, Seconds(0));
}

std::vector<Timed> longest_first(const std::map<std::string, Seconds>& times) {
  std::vector<Timed> sorted(times.begin(), times.end());
  std::ranges::stable_sort(sorted, std::greater{}, &Timed::second);
  return sorted;
}

double busy_share(const RunRecord& run, bool of_gpus) {
  Seconds used{};
  for (const auto& [id, attempt] : run.attempts) {
    const Lease& lease = attempt.started.lease;
    const double gpus = static_cast<double>(lease.devices.size()) / std::max(lease.gpu_workers, 1);
    used += length_of(attempt) * (of_gpus ? gpus : 1);
    for (const event::Peer& peer : attempt.started.peers)
      used += length_of(attempt) * (of_gpus ? peer.lease.devices.size() : 1);
  }
  Seconds offered{};
  for (const auto& [id, node] : run.nodes) {
    const Offer& offer = node.joined.offer;
    const Seconds stay = node.left_at.value_or(run.latest) - std::max(node.joined.at, run.planned_at);
    offered +=
        std::max(stay, Seconds(0)) * (of_gpus ? static_cast<int>(offer.devices.size()) : offer.cpu_slots);
  }
  return offered > Seconds(0) ? std::min(used / offered, 1.0) : 0;
}

void count_gpu_time(const RunRecord& run, Efficiency& efficiency) {
  for (const auto& [id, node] : run.nodes) {
    const Seconds stay = node.left_at.value_or(run.latest) - node.joined.held_since.value_or(node.joined.at);
    efficiency.gpus_held +=
        std::max(stay, Seconds(0)) * static_cast<double>(node.joined.offer.devices.size());
  }
  // Attempts come in the order of their ids, not of their starts, and may share a GPU.
  std::map<std::pair<NodeId, int>, std::set<std::pair<Seconds, Seconds>>> uses;
  for (const auto& [id, attempt] : run.attempts) {
    for (const int device : attempt.started.lease.devices)
      uses[{attempt.started.node, device}].emplace(attempt.started.at, attempt.ended->at);
    for (const event::Peer& peer : attempt.started.peers) {
      for (const int device : peer.lease.devices)
        uses[{peer.node, device}].emplace(attempt.started.at, attempt.ended->at);
    }
  }
  for (const auto& [gpu, spans] : uses) {
    Seconds counted_until = -never;
    for (const auto& [from, to] : spans) {
      efficiency.gpus_used += std::max(to - std::max(from, counted_until), Seconds(0));
      counted_until = std::max(counted_until, to);
    }
  }
}

}  // namespace

Efficiency efficiency_of(const RunRecord& run) {
  Efficiency efficiency;
  std::map<std::string, Seconds> files;
  for (const auto& [id, attempt] : run.attempts) {
    const Usage& usage = attempt.ended->usage;
    efficiency.of_gpus = efficiency.of_gpus || !attempt.started.lease.devices.empty();
    efficiency.worked += length_of(attempt);
    efficiency.startup += std::min(usage.startup + usage.warmup, length_of(attempt));
    files[run.plan.jobs[attempt.started.job].label()] +=
        std::max(length_of(attempt) - usage.warmup, Seconds(0));
  }
  efficiency.busy = busy_share(run, efficiency.of_gpus);
  if (std::ranges::any_of(run.nodes,
                          [](const auto& node) { return node.second.joined.held_since.has_value(); }))
    count_gpu_time(run, efficiency);
  efficiency.files = longest_first(files);
  return efficiency;
}

}  // namespace coord::terminal
