#include "coordinator/schedule/gpu_sharing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "common/model/placeholders.hpp"
#include "coordinator/schedule/scheduler_state.hpp"

namespace coord::schedule {
namespace {

constexpr Seconds least_time_to_compare{0.3};
constexpr double telling_slowdown = 1.5;  ///< Less may be noise, as may be fewer workers than this.
constexpr double least_speedup = 1.15;    ///< Of several workers over one.
constexpr int most_setbacks = 5;

std::uint64_t rounded_up(std::uint64_t bytes, int digits) {
  constexpr std::uint64_t least = std::uint64_t{256} << 20U;
  const std::uint64_t step = std::bit_floor(std::max(bytes, least)) >> (digits - 1);
  return (std::max(bytes, least) + step - 1) / step * step;
}

/// A job that limits itself to its share can fail for that with no neighbour in sight.
bool is_told_its_share(const Launch& launch) {
  Strings texts;
  for (const auto& [name, value] : launch.env) texts.push_back(value.value_or(""));
  for (const Strings* words : {&launch.args, &launch.command, &launch.wrapper})
    texts.insert(texts.end(), words->begin(), words->end());
  return uses_placeholder(texts, "gpu_workers") || uses_placeholder(texts, "gpu_share");
}

Resource gpu_of(const Attempt& attempt) { return {attempt.place.node, attempt.place.lease.devices.front()}; }

const GpuUse* use_of(const Attempt& attempt, const SchedulerState& state) {
  const Offer& offer = state.run.nodes.at(attempt.place.node).joined.offer;
  const auto& uses = state.jobs[attempt.job].gpu_use;
  const auto found = uses.find(offer.devices[gpu_of(attempt).device].arch);
  return found == uses.end() ? nullptr : &found->second;
}

}  // namespace

std::map<std::string, Load> loads_to_pack_by(const std::map<std::string, GpuUse>& uses) {
  std::map<std::string, Load> loads;
  for (const auto& [arch, use] : uses) {
    if (!use.load) continue;
    loads[arch] = {.device_bytes = rounded_up(use.load->device_bytes, 3),
                   .busy_percent = (std::max(use.load->busy_percent, use.contention) + 5) / 10 * 10,
                   .core_percent = std::max((use.load->core_percent + 9) / 10 * 10, 10),
                   .host_bytes = rounded_up(use.load->host_bytes, 2)};
  }
  return loads;
}

bool GpuSharing::fills_gpu(const Needs& needs) const {
  if (!needs_gpu(needs)) return false;
  // From the record, since the first work is queued before the pool has any node.
  const auto& nodes = state_.run.nodes;
  const auto first =
      std::ranges::find_if(nodes, [](const auto& node) { return !node.second.joined.offer.devices.empty(); });
  if (first == nodes.end() || first->second.joined.offer.slots_per_gpu == 1) return false;
  const Offer& offer = first->second.joined.offer;
  return workers_with(claim_of(needs, offer, offer.devices.front()), offer, offer.devices.front()) == 1;
}

void GpuSharing::on_assigned(Attempt& attempt, Seconds now) {
  const Lease& lease = attempt.place.lease;
  if (lease.devices.size() != 1 || state_.run.nodes.at(attempt.place.node).joined.offer.slots_per_gpu == 1)
    return;
  const Launch& launch = state_.run.plan.jobs[attempt.job].launch;
  attempt.use_alone = use_of(attempt, state_);
  attempt.had_neighbours = lease.gpu_workers > 1 && is_told_its_share(launch);

  Gpu& gpu = gpus_[gpu_of(attempt)];
  for (const AttemptId id : gpu.attempts) {
    Attempt& other = state_.attempts.at(id);
    if (other.place.lease.slot == lease.slot) continue;
    attempt.had_neighbours = true;
    if (!std::exchange(other.had_neighbours, true)) state_.sink.emit(assignment_of(other));
  }
  gpu.attempts.insert(attempt.id);
  recount(gpu, now);
  const bool is_starting = launch.collects() && !attempt.leader;
  stays_[attempt.id] = {now, gpu.worker_time, is_starting};
  if (is_starting) state_.pool.count_starting(attempt.place.node, 1);
}

void GpuSharing::recount(Gpu& gpu, Seconds now) {
  gpu.worker_time += gpu.workers * (now - std::exchange(gpu.counted_at, now));
  gpu.workers = static_cast<int>(
      std::ranges::count_if(gpu.attempts, [&](AttemptId id) { return !state_.attempts.at(id).leader; }));
}

void GpuSharing::on_collected(const Attempt& attempt) {
  if (const auto stay = stays_.find(attempt.id); stay != stays_.end())
    end_start(attempt.place.node, stay->second);
}

void GpuSharing::end_start(NodeId node, Stay& stay) {
  if (std::exchange(stay.is_starting, false)) state_.pool.count_starting(node, -1);
}

void GpuSharing::on_result(Attempt& attempt) {
  if (std::exchange(attempt.lacked_memory, false)) {
    const Gpu& gpu = gpus_.at(gpu_of(attempt));
    for (const AttemptId id : gpu.attempts) suspects_[attempt.job].insert(state_.attempts.at(id).job);
    if (attempt.cut_short) lower_limit(gpu_of(attempt), gpu.workers / 2);
  }
  if (!attempt.cut_short) return;
  constexpr Seconds long_file{60};
  const SchedulerState::JobState& job = state_.jobs[attempt.job];
  attempt.cut_short->may_divide =
      job.splittable && job.pace.rate() * job.pace.total_weight() >=
                            std::max(state_.run.plan.jobs[attempt.job].split_over, long_file);
  state_.withdraw(attempt);
}

std::optional<event::Sharing> GpuSharing::on_closed(const Attempt& attempt, bool ran, Seconds now) {
  auto entry = stays_.extract(attempt.id);
  if (!entry) return std::nullopt;
  Stay& stay = entry.mapped();
  end_start(attempt.place.node, stay);
  Gpu& gpu = gpus_.at(gpu_of(attempt));
  gpu.attempts.erase(attempt.id);
  recount(gpu, now);

  event::Sharing sharing{.had_neighbours = attempt.had_neighbours,
                         .runs_again = attempt.cut_short || !attempt.doubted_skips.empty()};
  if (!ran) return sharing;
  if (attempt.unshared) {
    const auto suspects = suspects_.extract(attempt.job);
    if (suspects && attempt.failed.empty()) {
      std::ranges::remove_copy(suspects.mapped(), std::back_inserter(sharing.outgrown), attempt.job);
    }
  }
  const double workers = now > stay.from ? (gpu.worker_time - stay.worker_time) / (now - stay.from) : 1;
  const auto slowdown = workers >= telling_slowdown ? slowdown_of(attempt) : std::nullopt;
  if (slowdown) sharing.contention = 0;
  if (slowdown < telling_slowdown) {
    note_calm(gpu_of(attempt));
    return sharing;
  }
  const double gain = workers / *slowdown;
  sharing.contention = static_cast<int>(100 / std::max(gain, 1.0));
  lower_limit(gpu_of(attempt), gain < least_speedup ? 1 : static_cast<int>(gain) + 1);
  return sharing;
}

std::optional<double> GpuSharing::slowdown_of(const Attempt& attempt) const {
  const Pace& pace = state_.jobs[attempt.job].pace;
  if (!pace.known() || pace.expected() <= Seconds(0) || !attempt.is<role::RunTests>()) return std::nullopt;
  const std::vector<TestIndex>& tests = state_.run.attempts.at(attempt.id).tests;
  Seconds taken{};
  for (const TestIndex test : tests) taken += state_.run.jobs[attempt.job].cases[test].result().duration;
  const bool collects = state_.run.plan.jobs[attempt.job].launch.collects();
  Seconds expected = collects ? Seconds(pace.weight(tests)) : pace.expected();
  // History's times include those beside neighbours.
  const GpuUse* use = use_of(attempt, state_);
  if (use != nullptr && use->load) expected *= std::min(use->work / pace.expected(), 1.0);
  return expected >= least_time_to_compare ? std::optional(taken / expected) : std::nullopt;
}

void GpuSharing::lower_limit(Resource resource, int limit) {
  Gpu& gpu = gpus_.at(resource);
  gpu.limit = std::clamp(limit, 1, gpu.limit.value_or(std::max(limit, 1)));
  if (std::exchange(gpu.just_raised, false)) gpu.setbacks = std::min(gpu.setbacks + 1, most_setbacks);
  gpu.calm_attempts = 0;
  state_.pool.limit_workers(resource, *gpu.limit);
}

/// The next files may be of another kind, so the limit is tried again, ever more rarely.
void GpuSharing::note_calm(Resource resource) {
  Gpu& gpu = gpus_.at(resource);
  const int slots = state_.run.nodes.at(resource.node).joined.offer.slots_per_gpu;
  if (!gpu.limit || ++gpu.calm_attempts < 4 * (1 << gpu.setbacks)) return;
  gpu.limit = std::min(2 * *gpu.limit, slots);
  gpu.just_raised = true;
  gpu.calm_attempts = 0;
  state_.pool.limit_workers(resource, *gpu.limit);
}

}  // namespace coord::schedule
