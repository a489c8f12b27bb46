#include "coordinator/schedule/quarantine.hpp"

#include <algorithm>

namespace coord::schedule {
namespace {

bool reruns_failures(const Piece& piece) {
  return piece.purpose == Purpose::retry || piece.purpose == Purpose::behind;
}

}  // namespace

void Quarantine::on_health(Spot spot, msg::Health health, const std::string& reason, Seconds now) {
  if (board_.pool.state(spot) == DeviceState::retired) return;
  if (health == msg::Health::sick) return retire(spot, reason, now);
  if (on_trial_.contains(spot)) return;
  board_.pool.set_state(spot, health == msg::Health::ready ? DeviceState::ready : DeviceState::occupied);
  if (health == msg::Health::occupied) {
    const std::string& node = board_.run.nodes.at(spot.node).name();
    board_.sink.emit(event::Warning{
        .text = fmt::format("GPU {} of {} gets no work for now: {}", spot.device, node, reason)});
  }
}

Liable Quarantine::liable_at(const Place& place) const {
  const auto retired = [&](int device) {
    return board_.pool.state({place.node, device}) == DeviceState::retired;
  };
  return std::ranges::any_of(place.lease.devices, retired) ? Liable::device : Liable::test;
}

void Quarantine::on_closed(const Attempt& attempt, Closure closure, Seconds now) {
  if (attempt.place.lease.devices.empty()) return;
  if (liable_at(attempt.place) == Liable::test) {
    hear_witnesses(attempt, closure);
    if (closure == Closure::ran && attempt.place.lease.devices.size() == 1) weigh_attempt(attempt);
  }
  for (const Spot spot : Spots(on_trial_)) {
    const Suspicion::Verdict verdict = suspicion_.verdict(spot);
    if (verdict == Suspicion::Verdict::sick)
      retire(spot, "tests keep failing on it and pass on other GPUs", now);
    if (verdict == Suspicion::Verdict::sound) acquit(spot);
  }
}

void Quarantine::hear_witnesses(const Attempt& attempt, Closure closure) {
  const Spots where = attempt.place.spots();
  if (attempt.witness) {
    const bool failed =
        !attempt.failed.empty() || std::ranges::any_of(attempt.reported, [](const msg::Reported& reported) {
          return is_red(reported.result.outcome);
        });
    suspicion_.testify(*attempt.witness, where, closure == Closure::ran && !failed);
  } else if (reruns_failures(attempt) && !attempt.shadow && board_.run.attempts.contains(attempt.id)) {
    const std::set<TestIndex> failed(attempt.failed.begin(), attempt.failed.end());
    for (const TestIndex test : board_.run.attempts.at(attempt.id).tests) {
      suspicion_.testify({attempt.job, test}, where, !failed.contains(test));
    }
  }
}

void Quarantine::weigh_attempt(const Attempt& attempt) {
  if (reruns_failures(attempt) || !board_.run.attempts.contains(attempt.id)) return;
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
    probe.shadow = true;
    probe.witness = witness;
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

void Quarantine::retire(Spot spot, const std::string& reason, Seconds now) {
  on_trial_.erase(spot);
  board_.pool.set_state(spot, DeviceState::retired);
  const Offer& offer = board_.run.nodes.at(spot.node).joined.offer;
  board_.sink.emit(
      event::Fault{now, offer.name, offer.devices[spot.device], "taken out of service: " + reason});

  std::vector<TestRef> victims = suspicion_.victims(spot);
  for (auto& [id, attempt] : board_.attempts) {
    if (!attempt.place.spots().contains(spot)) continue;
    if (!attempt.withdrawn) board_.withdraw(attempt);
    if (attempt.shadow) continue;
    for (const TestIndex test : std::exchange(attempt.failed, {})) victims.push_back({attempt.job, test});
  }
  excuse(victims);
}

void Quarantine::excuse(const std::vector<TestRef>& victims) {
  std::map<JobId, Piece> reruns;
  for (const TestRef victim : std::set(victims.begin(), victims.end())) {
    const auto piece = ledger_.excuse(victim);
    if (!piece) continue;
    if (board_.run.plan.jobs[victim.job].isolate == Isolate::test) {
      board_.enqueue(*piece);
    } else if (const auto [rerun, added] = reruns.emplace(victim.job, *piece);
               !added && !piece->tests.empty()) {
      rerun->second.tests.push_back(victim.test);
    }
  }
  for (auto& [job, piece] : reruns) board_.enqueue(std::move(piece));
}

}  // namespace coord::schedule
