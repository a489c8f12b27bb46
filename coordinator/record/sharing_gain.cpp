#include "coordinator/record/sharing_gain.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "coordinator/record/gpu_room.hpp"

namespace coord {
namespace {

constexpr double least_gain = 0.1;  ///< Of the run.

/// `workers_like` says how many such attempts a GPU bears.
std::optional<Seconds> gain_by(const RunRecord& run,
                               const std::function<int(const AttemptRecord&)>& workers_like) {
  std::set<std::pair<std::string, int>> gpus;
  for (const auto& [id, node] : run.nodes) {
    const Offer& offer = node.joined.offer;
    if (offer.slots_per_gpu > 1 || offer.packs_gpus) return std::nullopt;
    for (const Device& device : offer.devices) gpus.emplace(offer.name, device.index);
  }
  Seconds freed{};
  Seconds longest{};
  Seconds end{};
  Seconds end_on_cpus{};
  for (const auto& [id, attempt] : run.attempts) {
    if (!attempt.ended) continue;
    const Seconds length = attempt.ended->at - attempt.started.at;
    const std::size_t held = attempt.started.lease.devices.size();
    longest = std::max(longest, length);
    end = std::max(end, attempt.ended->at);
    if (held == 0) end_on_cpus = std::max(end_on_cpus, attempt.ended->at);
    if (held != 1 || !may_share_gpu(run.plan.jobs[attempt.started.job].needs)) continue;
    // Starts are not counted: they keep the cores busy, however many workers there are.
    const Usage& usage = attempt.ended->usage;
    freed += std::max(length - usage.startup - usage.warmup, Seconds(0)) * (1 - 1.0 / workers_like(attempt));
  }
  if (gpus.empty()) return std::nullopt;
  const Seconds gain =
      std::min({freed / static_cast<double>(gpus.size()), end - run.planned_at - longest, end - end_on_cpus});
  return gain >= std::max(least_gain * end, Seconds(1)) ? std::optional(gain) : std::nullopt;
}

}  // namespace

std::optional<Seconds> sharing_gain(const RunRecord& run) {
  return gain_by(run, [&](const AttemptRecord& attempt) {
    const Offer& offer = run.nodes.at(attempt.started.node).joined.offer;
    const Device& device = offer.devices.at(attempt.started.lease.devices.front());
    auto load = load_of(attempt.ended->usage);
    if (!load) return 1;
    load->device_bytes = run.plan.jobs[attempt.started.job].needs.gpu_memory.value_or(load->device_bytes);
    return workers_that_fit(*load, offer, device);
  });
}

std::optional<Seconds> sharing_gain(const RunRecord& run, const std::vector<Estimate>& estimates) {
  return gain_by(run, [&](const AttemptRecord& attempt) {
    std::optional<int> fewest;
    for (const auto& [arch, use] : estimates.at(attempt.started.job).gpu_use)
      fewest = std::min(use.workers, fewest.value_or(use.workers));
    return std::max(fewest.value_or(1), 1);
  });
}

}  // namespace coord
