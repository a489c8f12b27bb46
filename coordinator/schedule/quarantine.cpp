#include "coordinator/schedule/quarantine.hpp"

#include <algorithm>

namespace coord::schedule {
namespace {

bool reruns_failures(const Piece& piece) {
  return piece.purpose == Purpose::retry || piece.purpose == Purpose::behind;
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

void Quarantine::on_node_added(NodeId node) {
  nodes_.insert(node);
  const Offer& offer = board_.run.nodes.at(node).joined.offer;
  for (const Device& device : offer.devices) {
    const event::Fault* fault = retirement_of(board_.run, offer, device);
    if (fault == nullptr) continue;
    board_.pool.set_state({node, device.index}, DeviceState::retired);
    if (fault->by_suspicion) retired_suspects_.insert({node, device.index});
  }
}

void Quarantine::on_node_removed(NodeId node) {
  nodes_.erase(node);
  std::erase_if(retired_suspects_, [&](Spot spot) { return spot.node == node; });
}

std::string Quarantine::name_of(Spot spot) const {
  return fmt::format("GPU {} of {}", spot.device, board_.run.nodes.at(spot.node).name());
}

void Quarantine::on_health(Spot spot, msg::Health health, const std::string& reason, Seconds now) {
  board_.pool.set_resetting(spot, health == msg::Health::reset);
  if (health == msg::Health::sick) retired_suspects_.erase(spot);
  if (board_.pool.state(spot) == DeviceState::retired) return;
  if (health == msg::Health::sick) return retire(spot, {.at = now, .text = reason});
  if (health == msg::Health::reset) return on_reset(spot, reason);
  if (on_trial_.contains(spot)) return;
  board_.pool.set_state(spot, health == msg::Health::ready ? DeviceState::ready : DeviceState::occupied);
  if (health == msg::Health::occupied)
    board_.sink.emit(
        event::Warning{.text = fmt::format("{} gets no work for now: {}", name_of(spot), reason)});
}

void Quarantine::on_reset(Spot spot, const std::string& reason) {
  for (auto& [id, attempt] : board_.attempts) {
    if (attempt.reset || !attempt.place.spots().contains(spot)) continue;
    attempt.reset = {.reason = reason, .while_running = attempt.started()};
    board_.sink.emit(assignment_of(attempt));
    board_.withdraw(attempt);
  }
  board_.sink.emit(
      event::Warning{.text = fmt::format("{} was reset, and the tests that it cut short run again: {}",
                                         name_of(spot), reason)});
}

void Quarantine::on_closed(const Attempt& attempt, Closure closure, Seconds now) {
  if (attempt.place.lease.devices.empty()) return;
  if (!attempt.gpu_retired && !attempt.is<role::Discard>()) {
    hear_witnesses(attempt, closure);
    if (closure == Closure::ran && attempt.place.lease.devices.size() == 1) weigh_attempt(attempt);
  }
  for (const Spot spot : Spots(on_trial_)) {
    if (!on_trial_.contains(spot)) continue;  // It went with an earlier stay of its agent.
    const Suspicion::Verdict verdict = suspicion_.verdict(spot);
    if (verdict == Suspicion::Verdict::sick)
      retire(spot,
             {.at = now, .text = "tests keep failing on it and pass on other GPUs", .by_suspicion = true});
    if (verdict == Suspicion::Verdict::sound) acquit(spot);
  }
}

void Quarantine::hear_witnesses(const Attempt& attempt, Closure closure) {
  const Spots where = attempt.place.spots();
  if (const auto* judge = std::get_if<role::JudgeGpu>(&attempt.role)) {
    const bool failed =
        !attempt.failed.empty() || std::ranges::any_of(attempt.reported, [](const msg::Reported& reported) {
          return is_red(reported.result.outcome);
        });
    suspicion_.testify({attempt.job, judge->witness}, where, closure == Closure::ran && !failed);
  } else if (reruns_failures(attempt) && attempt.is<role::RunTests>() &&
             board_.run.attempts.contains(attempt.id)) {
    const std::set<TestIndex> failed(attempt.failed.begin(), attempt.failed.end());
    for (const TestIndex test : board_.run.attempts.at(attempt.id).tests) {
      suspicion_.testify({attempt.job, test}, where, !failed.contains(test));
    }
  }
}

void Quarantine::weigh_attempt(const Attempt& attempt) {
  if (reruns_failures(attempt) || !attempt.is<role::RunTests>()) return;
  const auto& cases = board_.run.jobs[attempt.job].cases;
  const auto did_run = [&](TestIndex test) { return cases[test].result().outcome != Outcome::skipped; };
  if (std::ranges::none_of(board_.run.attempts.at(attempt.id).tests, did_run)) return;

  const Spot spot = *attempt.place.spots().begin();
  std::vector<TestRef> failed;
  failed.reserve(attempt.failed.size());
  for (const TestIndex test : attempt.failed) failed.push_back({attempt.job, test});
  suspicion_.note(spot, std::move(failed));
  if (suspicion_.calls_for_trial(spot) || on_trial_.contains(spot))
    open_trial(spot, board_.needs_of(attempt.job));
}

void Quarantine::open_trial(Spot spot, const Needs& needs) {
  // Without another GPU there is nothing to compare with, and the last one is never dropped on suspicion.
  if (board_.pool.state(spot) != DeviceState::ready || !board_.pool.could_fit(needs, {spot})) return;
  on_trial_.insert(spot);
  board_.pool.set_state(spot, DeviceState::suspected);
  for (const TestRef witness : suspicion_.unheard(spot)) {
    if (!board_.run.jobs[witness.job].cases[witness.test].settled) continue;  // Its retry will tell.
    Piece probe = ledger_.rerun(witness);
    probe.role = role::JudgeGpu{witness.test};
    board_.enqueue(std::move(probe));
  }
}

bool Quarantine::drop_trials() {
  const Spots trials = on_trial_;
  for (const Spot spot : trials) acquit(spot);
  return !trials.empty();
}

void Quarantine::acquit(Spot spot) {
  on_trial_.erase(spot);
  suspicion_.acquit(spot);
  board_.pool.set_state(spot, DeviceState::ready);
}

bool Quarantine::use_retired_suspects() {
  Pool& pool = board_.pool;
  for (const Spot spot : retired_suspects_) pool.set_state(spot, DeviceState::ready);
  const bool helps = std::ranges::any_of(board_.backlog.lines(), [&](const auto& line) {
    return pool.could_fit(board_.needs_at(line.first.needs));
  });
  if (!helps) {
    for (const Spot spot : retired_suspects_) pool.set_state(spot, DeviceState::retired);
  }
  if (!helps || retired_suspects_.empty()) return false;
  for (const Spot spot : std::exchange(retired_suspects_, {})) {
    suspicion_.acquit(spot);
    board_.sink.emit(event::Warning{
        .text = fmt::format("{} is used again, since the last jobs cannot run without it", name_of(spot))});
  }
  return true;
}

void Quarantine::retire(Spot spot, event::Fault fault) {
  const Offer& offer = board_.run.nodes.at(spot.node).joined.offer;
  fault.node = offer.name;
  fault.device = offer.devices[spot.device];
  fault.text = "taken out of service: " + fault.text;
  Spots spots{spot};
  // Its agent may have come back as another node during the trial.
  for (const NodeId node : nodes_) {
    const Offer& other = board_.run.nodes.at(node).joined.offer;
    for (const Device& device : other.devices) {
      if (is_about(fault, other, device)) spots.insert({node, device.index});
    }
  }
  for (const Spot each : spots) {
    if (board_.pool.state(each) == DeviceState::retired) continue;
    if (fault.by_suspicion && nodes_.contains(each.node)) retired_suspects_.insert(each);
    take_out_of_service(each);
  }
  // Last, so that no journal holds a retired GPU whose victims are still red.
  board_.sink.emit(std::move(fault));
}

void Quarantine::take_out_of_service(Spot spot) {
  on_trial_.erase(spot);
  board_.pool.set_state(spot, DeviceState::retired);

  std::vector<TestRef> victims = suspicion_.victims(spot);
  for (auto& [id, attempt] : board_.attempts) {
    if (!attempt.place.spots().contains(spot)) continue;
    board_.withdraw(attempt);
    attempt.gpu_retired = true;
    board_.sink.emit(assignment_of(attempt));
    if (!attempt.is<role::RunTests>()) continue;
    for (const TestIndex test : std::exchange(attempt.failed, {})) victims.push_back({attempt.job, test});
  }
  excuse(victims);
}

void Quarantine::excuse(const std::vector<TestRef>& victims) {
  std::map<JobId, Piece> reruns;
  for (const TestRef victim : std::set(victims.begin(), victims.end())) {
    const auto piece = ledger_.excuse(victim);
    if (!piece) continue;
    if (board_.run.plan.jobs[victim.job].isolate == Isolate::test && !piece->tests.empty()) {
      board_.enqueue(*piece);
    } else if (const auto [rerun, added] = reruns.emplace(victim.job, *piece);
               !added && !piece->tests.empty()) {
      rerun->second.tests.push_back(victim.test);
    }
  }
  for (auto& [job, piece] : reruns) board_.enqueue(std::move(piece));
}

}  // namespace coord::schedule
