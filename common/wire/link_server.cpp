#include "common/wire/link_server.hpp"

#include <algorithm>
#include <utility>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"

namespace coord::wire {

LinkServer::LinkServer(int room, Seconds patience, NodeId first_node)
    : id_(random_hex(6)), room_(room), patience_(patience), next_node_(first_node) {}

void LinkServer::receive(const Packet& packet, Seconds now, std::vector<LinkServerEvent>& events) {
  try {
    accept(decode_frame(packet.bytes), packet.route, now, events);
  } catch (const Error& error) {
    const auto sender =
        std::ranges::find_if(peers_, [&](const auto& peer) { return peer.second.route == packet.route; });
    if (sender != peers_.end())
      lose(sender->first, fmt::format("it broke the protocol: {}", error.what()), events);
  }
}

void LinkServer::receive(RoutedFrame frame, Seconds now, std::vector<LinkServerEvent>& events) {
  accept(std::move(frame.frame), frame.route, now, events);
}

void LinkServer::accept(Frame frame, const std::string& route, Seconds now,
                        std::vector<LinkServerEvent>& events) {
  if (frame.protocol != protocol_version) {
    events.emplace_back(
        TurnedAway{fmt::format("an agent speaks protocol version {} and this coordinator version {}. "
                               "Install the same release of coord on both",
                               frame.protocol, protocol_version)});
    return reply(route, frame, FrameKind::busy);
  }
  Visitor& visitor = visitors_[frame.agent];
  // A greeting that was sent again may reach this coordinator, though the one before has answered it.
  if (!frame.coordinator.empty() && frame.coordinator != id_) {
    if (visitor.node && frame.session == visitor.last_session)
      lose(*visitor.node, "an earlier coordinator had answered it", events);
    return reply(route, frame, FrameKind::unknown_session);
  }
  if (frame.session > visitor.last_session && !admit(frame, route, now, events)) return;
  if (frame.session != visitor.last_session || !visitor.node)
    return reply(route, frame, FrameKind::unknown_session);

  const NodeId node = *visitor.node;
  Peer& peer = peers_.at(node);
  if (std::exchange(peer.route, route) != route) peer.session.rewind();
  stirred_.insert(node);
  const Strings messages = peer.session.receive(std::move(frame), now);
  if (peer.dismissed) {
    if (peer.session.backlog() == 0) drop(node);
    return;
  }
  for (const std::string& message : messages)
    events.emplace_back(Heard{node, decode_to_coordinator(message)});
}

bool LinkServer::admit(const Frame& frame, const std::string& route, Seconds now,
                       std::vector<LinkServerEvent>& events) {
  Visitor& visitor = visitors_[frame.agent];
  if (visitor.node) lose(*visitor.node, "it lost the coordinator and started afresh", events);
  if (frame.received > 0 || frame.first > 0 || frame.messages.empty()) {
    reply(route, frame, FrameKind::unknown_session);
    return false;
  }
  auto message = decode_to_coordinator(frame.messages.front());
  auto* hello = std::get_if<msg::Hello>(&message);
  if (hello == nullptr) throw Error("a session must begin with a greeting");
  const bool invited = std::exchange(visitor.invited, false) && room_ > 0;
  if (visitor.barred || (seated_ >= room_ && !invited)) {
    if (!visitor.barred) events.emplace_back(StandingBy{frame.agent, std::move(*hello)});
    reply(route, frame, FrameKind::busy);
    return false;
  }
  visitor.last_session = frame.session;
  visitor.node = next_node_++;
  peers_.emplace(*visitor.node, Peer{frame.agent, frame.session, route, Session(patience_, now)});
  ++seated_;
  return true;
}

void LinkServer::expire(Seconds now, std::vector<LinkServerEvent>& events) {
  if (now < sweep_at_) return;
  sweep_at_ = now + std::clamp(patience_ / 16, Seconds(0.01), Seconds(0.25));
  std::vector<NodeId> silent;
  for (auto& [node, peer] : peers_) {
    if (peer.session.expired(now)) silent.push_back(node);
    if (now >= peer.session.heartbeat_due()) stirred_.insert(node);
  }
  for (const NodeId node : silent) lose(node, "it was silent for " + format_duration(patience_), events);
}

void LinkServer::send(NodeId node, const msg::ToAgent& message) {
  const auto peer = peers_.find(node);
  if (peer == peers_.end()) return;
  peer->second.session.queue(encode(message));
  stirred_.insert(node);
}

std::vector<Packet> LinkServer::flush(Seconds now) {
  std::vector<Packet> packets;
  for (RoutedFrame& due : flush_frames(now)) packets.push_back({std::move(due.route), encode(due.frame)});
  return packets;
}

std::vector<RoutedFrame> LinkServer::flush_frames(Seconds now) {
  std::vector<RoutedFrame> frames = std::exchange(replies_, {});
  for (const NodeId node : std::exchange(stirred_, {})) {
    Peer& peer = peers_.at(node);
    while (auto frame = peer.session.next_frame(now)) {
      frame->agent = peer.agent;
      frame->session = peer.number;
      frame->patience = patience_;
      frame->coordinator = id_;
      frames.push_back({peer.route, std::move(*frame)});
    }
  }
  return frames;
}

void LinkServer::dismiss(NodeId node) {
  if (const auto peer = peers_.find(node); peer != peers_.end()) visitors_[peer->second.agent].barred = true;
  release(node);
}

void LinkServer::release(NodeId node) {
  const auto peer = peers_.find(node);
  if (peer != peers_.end() && !std::exchange(peer->second.dismissed, true)) --seated_;
}

void LinkServer::drop(NodeId node) {
  const auto peer = peers_.find(node);
  if (peer == peers_.end()) return;
  if (!peer->second.dismissed) --seated_;
  visitors_[peer->second.agent].node.reset();
  stirred_.erase(node);
  peers_.erase(peer);
}

std::size_t LinkServer::backlog(NodeId node) const {
  const auto peer = peers_.find(node);
  return peer == peers_.end() ? 0 : peer->second.session.backlog();
}

void LinkServer::lose(NodeId node, std::string reason, std::vector<LinkServerEvent>& events) {
  if (!peers_.at(node).dismissed) events.emplace_back(Gone{node, std::move(reason)});
  drop(node);
}

void LinkServer::reply(const std::string& route, const Frame& to, FrameKind kind) {
  replies_.push_back({route, {.kind = kind, .agent = to.agent, .session = to.session}});
}

}  // namespace coord::wire
