#include "coordinator/schedule/attempt.hpp"

#include <algorithm>

namespace coord::schedule {

const Place* Attempt::place_on(NodeId node) const {
  if (place.node == node) return &place;
  const auto peer = std::ranges::find(peers, node, &Place::node);
  return peer == peers.end() ? nullptr : &*peer;
}

bool Attempt::uses(Resource resource) const {
  const Place* there = place_on(resource.node);
  return there != nullptr && there->resources().contains(resource);
}

std::vector<TestIndex> tests_run_by(const Attempt& attempt) {
  return {attempt.tests.begin(), attempt.tests.begin() + static_cast<std::ptrdiff_t>(attempt.done)};
}

event::AttemptStarted start_of(const Attempt& attempt, Seconds now) {
  event::AttemptStarted started{attempt.id,     now, attempt.job, attempt.place.node, attempt.place.lease,
                                attempt.purpose};
  for (const Place& peer : attempt.peers) started.peers.push_back({peer.node, peer.lease});
  return started;
}

event::AttemptAssigned assignment_of(const Attempt& attempt) {
  return {.attempt = attempt.id,
          .job = attempt.job,
          .node = attempt.place.node,
          .lease = attempt.place.lease,
          .purpose = attempt.purpose,
          .role = attempt.role,
          .tests = attempt.tests,
          .lead_in = {attempt.lead_in.begin(), attempt.lead_in.end()},
          .detached = attempt.detached,
          .gave_tail = attempt.gave_tail,
          .gpu_failed = attempt.gpu_retired || attempt.reset || attempt.cut_short,
          .had_neighbours = attempt.had_neighbours,
          .peers = start_of(attempt, {}).peers};
}

Attempt restore_attempt(const RunRecord& run, AttemptId id) {
  const event::AttemptAssigned& assigned = run.open_attempts.at(id).assigned;
  Attempt attempt{{.job = assigned.job,
                   .purpose = assigned.purpose,
                   .tests = assigned.tests,
                   .role = assigned.role,
                   .lead_in = {assigned.lead_in.begin(), assigned.lead_in.end()},
                   .detached = assigned.detached}};
  // The journal may end between an attempt's list and the collection that it stands for.
  if (!run.jobs[attempt.job].digest) attempt.tests.clear();
  // Or between a check's verdict and its end.
  const auto* check = std::get_if<role::CheckExit>(&attempt.role);
  if (check != nullptr && !run.jobs[attempt.job].open_exits.contains(check->of))
    attempt.role = role::Discard{};
  attempt.id = id;
  attempt.place = {assigned.node, assigned.lease};
  for (const event::Peer& peer : assigned.peers) attempt.peers.push_back({peer.node, peer.lease});
  attempt.gave_tail = assigned.gave_tail;
  attempt.gpu_retired = assigned.gpu_failed;
  attempt.had_neighbours = assigned.had_neighbours;
  const auto record = run.attempts.find(id);
  if (record == run.attempts.end()) return attempt;

  for (const TestIndex test : record->second.tests) {
    const auto found = std::ranges::lower_bound(attempt.tests, test);
    if (found != attempt.tests.end() && *found == test) attempt.done = found - attempt.tests.begin() + 1;
  }
  attempt.torn_down = attempt.done - std::min<std::size_t>(attempt.done, record->second.await_teardown);
  attempt.had_trouble = true;
  attempt.phase = attempt.done > 0 ? Phase(phase::OutsideTests{}) : Phase(phase::Starting{});
  return attempt;
}

}  // namespace coord::schedule
