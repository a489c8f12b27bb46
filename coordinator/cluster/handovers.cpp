#include "coordinator/cluster/handovers.hpp"

#include <algorithm>

namespace coord::cluster {
namespace {

/// An agent takes two seconds to notice a new coordinator, and up to five more to stop a stubborn worker.
constexpr Seconds time_to_come_back{10};

}  // namespace

Handovers::Handovers(const Settings& settings, const RunRecord& run, wire::LinkServer& link_server,
                     RunIo& host, schedule::Sink& sink, Seconds now)
    : run_(run),
      link_server_(link_server),
      io_(host),
      adoption_(std::in_place, run, sink, settings.repeat, now),
      // Agents that coord starts end with their coordinator.
      deadline_(settings.launched ? now : now + time_to_come_back) {}

std::optional<NodeId> Handovers::earlier_node(const msg::Hello& hello) const {
  if (!adoption_ || hello.lost_session.empty()) return std::nullopt;
  for (const NodeId node : adoption_->awaited()) {
    if (run_.nodes.at(node).joined.session == hello.lost_session) return node;
  }
  return std::nullopt;
}

void Handovers::on_hello(NodeId node, const msg::Hello& hello, Seconds now) {
  if (const auto earlier = earlier_node(hello)) {
    asked_[node] = *earlier;
    return link_server_.send(node, msg::HandOver{});
  }
  if (!adoption_) return;
  // This very agent has nothing, as when its work never reached it.
  for (const NodeId earlier : std::set(adoption_->awaited())) {
    if (wire::agent_of(run_.nodes.at(earlier).joined.session) == wire::agent_of(hello.session))
      adoption_->end_node(earlier, now);
  }
}

bool Handovers::take(NodeId node, msg::ToCoordinator& message, Seconds now) {
  if (const auto* mark = std::get_if<msg::Handover>(&message)) {
    if (!asked_.contains(node)) throw Error("it handed results over unasked");
    if (!mark->is_over) {
      if (adoption_) adoption_->begin_node(asked_.at(node));
      sending_.insert(node);
      return true;
    }
    if (adoption_) adoption_->end_node(asked_.at(node), now);
    sending_.erase(node);
    asked_.erase(node);
    return true;
  }
  if (!sending_.contains(node)) return false;
  if (!adoption_) return true;  // Too late: its tests are running again.
  const NodeId earlier = asked_.at(node);
  const auto store = [&](const auto& piece) {
    if (adoption_->takes_output(earlier, piece.attempt, now)) io_.store(piece);
  };
  if (const auto* output = std::get_if<msg::Output>(&message)) {
    store(*output);
  } else if (const auto* piece = std::get_if<msg::FilePiece>(&message)) {
    store(*piece);
  } else if (const auto* ready = std::get_if<msg::Ready>(&message)) {
    io_.learn_secrets(ready->facts);
  } else {
    adoption_->on_message(earlier, std::move(message), now);
  }
  return true;
}

bool Handovers::advance(Seconds now) {
  if (!adoption_) return true;
  if (now < deadline_ && !adoption_->awaited().empty()) return false;
  for (const NodeId node : std::set(adoption_->awaited())) adoption_->end_node(node, now);
  adoption_.reset();
  return true;
}

}  // namespace coord::cluster
