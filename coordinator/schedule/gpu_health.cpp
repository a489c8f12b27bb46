#include "coordinator/schedule/gpu_health.hpp"

#include <algorithm>

namespace coord::schedule {
namespace {

bool reruns_failures(const WorkItem& item) {
  return item.purpose == Purpose::retry || item.purpose == Purpose::behind;
}

/// An agent that is restarted may number its GPUs anew. The partitions of one card share its address.
bool is_about(const event::Fault& fault, const Offer& offer, const Device& device) {
  if (!fault.device || fault.node != offer.name || fault.device->pci != device.pci) return false;
  return (!device.pci.empty() && std::ranges::count(offer.devices, device.pci, &Device::pci) == 1) ||
         fault.device->number.value_or(fault.device->index) == device.number.value_or(device.index);
}

}  // namespace

const event::Fault* retirement_of(const RunRecord& run, const Offer& offer, const Device& device) {
  const auto found = std::find_if(run.faults.rbegin(), run.faults.rend(),
                                  [&](const event::Fault& fault) { return is_about(fault, offer, device); });
  return found == run.faults.rend() ? nullptr : &*found;
}

void GpuHealth::on_node_added(NodeId node) {
  nodes_.insert(node);
  const Offer& offer = state_.run.nodes.at(node).joined.offer;
  for (const Device& device : offer.devices) {
    const event::Fault* fault = retirement_of(state_.run, offer, device);
    if (fault == nullptr) continue;
    state_.pool.set_state({node, device.index}, DeviceState::retired);
    if (fault->by_suspicion) retired_suspects_.insert({node, device.index});
  }
}

void GpuHealth::on_node_removed(NodeId node) {
  nodes_.erase(node);
  std::erase_if(retired_suspects_, [&](Resource resource) { return resource.node == node; });
}

std::string GpuHealth::name_of(Resource resource) const {
  return fmt::format("GPU {} of {}", resource.device, state_.run.nodes.at(resource.node).name());
}

void GpuHealth::on_health(Resource resource, msg::Health health, const std::string& reason, Seconds now) {
  state_.pool.set_resetting(resource, health == msg::Health::reset);
  if (health == msg::Health::sick) retired_suspects_.erase(resource);
  // Also on a retired GPU, whose last attempts may still be running.
  if (health == msg::Health::reset) return on_reset(resource, reason);
  if (state_.pool.state(resource) == DeviceState::retired) return;
  if (health == msg::Health::sick) return retire(resource, {.at = now, .text = reason});
  if (in_cross_check_.contains(resource)) return;
  state_.pool.set_state(resource, health == msg::Health::ready ? DeviceState::ready : DeviceState::occupied);
  if (health == msg::Health::occupied)
    state_.sink.emit(
        event::Warning{.text = fmt::format("{} gets no work for now: {}", name_of(resource), reason)});
}

void GpuHealth::on_reset(Resource resource, const std::string& reason) {
  for (auto& [id, attempt] : state_.attempts) {
    if (attempt.reset || !attempt.uses(resource)) continue;
    attempt.reset = {.reason = reason, .while_running = attempt.started()};
    state_.sink.emit(assignment_of(attempt));
    state_.withdraw(attempt);
  }
  state_.sink.emit(
      event::Warning{.text = fmt::format("{} was reset, and the tests that it cut short run again: {}",
                                         name_of(resource), reason)});
}

void GpuHealth::on_closed(const Attempt& attempt, AttemptEnd how, Seconds now) {
  if (attempt.place.lease.devices.empty()) return;
  if (!attempt.gpu_retired && !attempt.is<role::Discard>()) {
    note_samples(attempt, how);
    if (how == AttemptEnd::ran && attempt.place.lease.devices.size() == 1 && attempt.peers.empty())
      weigh_attempt(attempt);
  }
  for (const Resource resource : Resources(in_cross_check_)) {
    if (!in_cross_check_.contains(resource)) continue;  // It went with an earlier stay of its agent.
    const FailureStreaks::Verdict verdict = streaks_.verdict(resource);
    if (verdict == FailureStreaks::Verdict::sick)
      retire(resource,
             {.at = now, .text = "tests keep failing on it and pass on other GPUs", .by_suspicion = true});
    if (verdict == FailureStreaks::Verdict::sound) clear_streak(resource);
  }
}

void GpuHealth::note_samples(const Attempt& attempt, AttemptEnd how) {
  const Resources where = attempt.place.resources();
  if (const auto* judge = std::get_if<role::JudgeGpu>(&attempt.role)) {
    const bool failed =
        !attempt.failed.empty() || std::ranges::any_of(attempt.reported, [](const msg::Reported& reported) {
          return is_red(reported.result.outcome);
        });
    streaks_.note_later_try({attempt.job, judge->sample}, where, how == AttemptEnd::ran && !failed);
  } else if (reruns_failures(attempt) && attempt.is<role::RunTests>() &&
             state_.run.attempts.contains(attempt.id)) {
    const std::set<TestIndex> failed(attempt.failed.begin(), attempt.failed.end());
    for (const TestIndex test : state_.run.attempts.at(attempt.id).tests) {
      streaks_.note_later_try({attempt.job, test}, where, !failed.contains(test));
    }
  }
}

void GpuHealth::weigh_attempt(const Attempt& attempt) {
  if (reruns_failures(attempt) || !attempt.is<role::RunTests>()) return;
  // It could not be tried again out of its turn.
  if (state_.is_ordered(attempt.job)) return;
  const auto& cases = state_.run.jobs[attempt.job].cases;
  const auto did_run = [&](TestIndex test) { return cases[test].result().outcome != Outcome::skipped; };
  if (std::ranges::none_of(state_.run.attempts.at(attempt.id).tests, did_run)) return;

  const Resource resource = *attempt.place.resources().begin();
  std::vector<TestRef> failed;
  failed.reserve(attempt.failed.size());
  for (const TestIndex test : attempt.failed) failed.push_back({attempt.job, test});
  streaks_.note(resource, std::move(failed));
  if (streaks_.needs_cross_check(resource) || in_cross_check_.contains(resource))
    open_cross_check(resource, state_.needs_of(attempt.job));
}

void GpuHealth::open_cross_check(Resource resource, const Needs& needs) {
  // Without another GPU there is nothing to compare with, and the last one is never dropped on suspicion.
  if (state_.pool.state(resource) != DeviceState::ready || !state_.pool.could_fit(needs, {resource})) return;
  in_cross_check_.insert(resource);
  state_.pool.set_state(resource, DeviceState::suspected);
  for (const TestRef sample : streaks_.untried(resource)) {
    if (!state_.run.jobs[sample.job].cases[sample.test].settled) continue;  // Its retry will tell.
    WorkItem probe = recorder_.rerun(sample);
    probe.role = role::JudgeGpu{sample.test};
    state_.enqueue(std::move(probe));
  }
}

bool GpuHealth::drop_cross_checks() {
  const Resources cross_checks = in_cross_check_;
  for (const Resource resource : cross_checks) clear_streak(resource);
  return !cross_checks.empty();
}

void GpuHealth::clear_streak(Resource resource) {
  in_cross_check_.erase(resource);
  streaks_.clear_streak(resource);
  state_.pool.set_state(resource, DeviceState::ready);
}

bool GpuHealth::use_retired_suspects() {
  Pool& pool = state_.pool;
  for (const Resource resource : retired_suspects_) pool.set_state(resource, DeviceState::ready);
  const bool helps = std::ranges::any_of(state_.backlog.lines(), [&](const auto& line) {
    Needs needs = state_.needs_at(line.first.needs);
    needs.only_on.clear();  // Its group can move.
    return pool.could_fit(needs);
  });
  if (!helps) {
    for (const Resource resource : retired_suspects_) pool.set_state(resource, DeviceState::retired);
  }
  if (!helps || retired_suspects_.empty()) return false;
  for (const Resource resource : std::exchange(retired_suspects_, {})) {
    streaks_.clear_streak(resource);
    state_.sink.emit(
        event::Warning{.text = fmt::format("{} is used again, since the last jobs cannot run without it",
                                           name_of(resource))});
  }
  return true;
}

void GpuHealth::retire(Resource resource, event::Fault fault) {
  const Offer& offer = state_.run.nodes.at(resource.node).joined.offer;
  fault.node = offer.name;
  fault.device = offer.devices[resource.device];
  fault.text = "taken out of service: " + fault.text;
  Resources resources{resource};
  // Its agent may have come back as another node during the cross-check.
  for (const NodeId node : nodes_) {
    const Offer& other = state_.run.nodes.at(node).joined.offer;
    for (const Device& device : other.devices) {
      if (is_about(fault, other, device)) resources.insert({node, device.index});
    }
  }
  for (const Resource each : resources) {
    if (state_.pool.state(each) == DeviceState::retired) continue;
    if (fault.by_suspicion && nodes_.contains(each.node)) retired_suspects_.insert(each);
    take_out_of_service(each);
  }
  // Last, so that no journal holds a retired GPU whose victims are still red.
  state_.sink.emit(std::move(fault));
}

void GpuHealth::take_out_of_service(Resource resource) {
  in_cross_check_.erase(resource);
  state_.pool.set_state(resource, DeviceState::retired);

  std::vector<TestRef> victims = streaks_.victims(resource);
  for (auto& [id, attempt] : state_.attempts) {
    if (!attempt.uses(resource)) continue;
    state_.withdraw(attempt);
    attempt.gpu_retired = true;
    state_.sink.emit(assignment_of(attempt));
    if (!attempt.is<role::RunTests>()) continue;
    for (const TestIndex test : std::exchange(attempt.failed, {})) victims.push_back({attempt.job, test});
  }
  take_back_failure(victims);
}

void GpuHealth::take_back_failure(const std::vector<TestRef>& victims) {
  std::map<JobId, WorkItem> reruns;
  for (const TestRef victim : std::set(victims.begin(), victims.end())) {
    const auto item = recorder_.take_back_failure(victim);
    if (!item) continue;
    if (state_.run.plan.jobs[victim.job].isolate == Isolate::test && !item->tests.empty()) {
      state_.enqueue(*item);
    } else if (const auto [rerun, added] = reruns.emplace(victim.job, *item);
               !added && !item->tests.empty()) {
      rerun->second.tests.push_back(victim.test);
    }
  }
  for (auto& [job, item] : reruns) state_.enqueue(std::move(item));
}

}  // namespace coord::schedule
