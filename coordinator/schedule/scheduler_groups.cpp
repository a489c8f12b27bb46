#include <algorithm>

#include "common/base/error.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::schedule {

void Scheduler::relay(NodeId node, msg::Relay relay, Seconds now) {
  const Attempt& attempt = attempt_of(node, relay.attempt, now);
  if (attempt.withdrawn) return;
  const auto peer = std::ranges::find(attempt.peers, node, &Place::node);
  if (peer != attempt.peers.end()) {
    relay.from = 1 + static_cast<int>(peer - attempt.peers.begin());
    return state_.sink.send(attempt.place.node, std::move(relay));
  }
  relay.from = 0;
  for (const Place& each : attempt.peers) {
    if (attempt.is_open_on(each.node)) state_.sink.send(each.node, relay);
  }
}

/// The attempt holds all its places until the last of its nodes is done with it. Only the lead knows whether
/// it ran: the others end when they are told to, or else take it down.
void Scheduler::end_on_node(Attempt& attempt, NodeId node, AttemptEnd how, Usage usage, Seconds now) {
  const bool is_lead = node == attempt.place.node;
  attempt.ended_on.insert(node);
  if (is_lead) attempt.usage = std::move(usage);
  if (is_lead && how == AttemptEnd::ran) attempt.end = how;
  if (how == AttemptEnd::lost && attempt.end != AttemptEnd::ran) attempt.end = how;
  if (attempt.ended_on.size() > attempt.peers.size())
    return close(attempt.id, attempt.end, attempt.usage, now);
  if (is_lead || how != AttemptEnd::ran) state_.withdraw(attempt);
}

}  // namespace coord::schedule
