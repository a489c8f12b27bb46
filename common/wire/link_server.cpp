#include "common/wire/link_server.hpp"

#include <algorithm>
#include <utility>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"

namespace coord::wire {
namespace {

TurnedAway turn_away(OtherVersion agent) {
  std::string reason =
      fmt::format("{} speaks protocol version {}{}, and this coordinator version {} (coord " COORD_VERSION
                  "). Install the same release of coord on both, and restart the agent",
                  agent.name.empty() ? "an agent" : "the agent " + agent.name, agent.protocol,
                  agent.release.empty() ? "" : " (coord " + agent.release + ")", protocol_version);
  return {std::move(reason), std::move(agent)};
}

msg::Hello hello_in(const Frame& frame) {
  auto message = decode_to_coordinator(frame.messages.empty() ? "" : frame.messages.front());
  auto* hello = std::get_if<msg::Hello>(&message);
  if (hello == nullptr) throw Error("a session must begin with a greeting");
  return std::move(*hello);
}

}  // namespace

LinkServer::LinkServer(int room, Seconds patience, NodeId first_node)
    : id_(random_hex(6)), room_(room), patience_(patience), next_node_(first_node) {}

void LinkServer::receive(const Packet& packet, Seconds now, std::vector<LinkServerEvent>& events) {
  try {
    Frame frame = decode_frame(packet.bytes);
    if (frame.protocol == protocol_version) return accept(std::move(frame), packet.route, now, events);
    events.emplace_back(turn_away(decode_other_version(packet.bytes)));
    reply(packet.route, frame, FrameKind::busy);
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
  if (frame.presence) return on_presence(std::move(frame), route, events);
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

void LinkServer::on_presence(Frame frame, const std::string& route, std::vector<LinkServerEvent>& events) {
  msg::Hello hello = hello_in(frame);
  Visitor& visitor = visitors_[frame.agent];
  if (frame.session > visitor.last_session) {
    if (visitor.node) lose(*visitor.node, "it lost the coordinator and started afresh", events);
    visitor.last_session = frame.session - 1;
  }
  visitor.route = route;
  visitor.is_standing = !frame.presence->once;
  visitor.asked_on.insert(route);
  to_notify_.insert(frame.agent);
  events.emplace_back(AgentSeen{std::move(frame.agent), std::move(hello), std::move(*frame.presence)});
}

Demand LinkServer::demand_for(const Visitor& visitor) const {
  const bool is_seated = visitor.node && !peers_.at(*visitor.node).dismissed;
  if (is_seated || visitor.barred || room_ == 0 || (launched_ && visitor.is_standing)) return Demand::none;
  if (visitor.invited) return Demand::wanted;
  return has_room() ? visitor.demand : Demand::none;
}

void LinkServer::add_notices(std::vector<RoutedFrame>& frames) {
  if (std::exchange(notify_all_, false)) {
    for (const auto& [agent, visitor] : visitors_) to_notify_.insert(agent);
  }
  for (const std::string& agent : std::exchange(to_notify_, {})) {
    Visitor& visitor = visitors_.at(agent);
    const Demand demand = demand_for(visitor);
    if (std::exchange(visitor.told, demand) != demand && !visitor.route.empty())
      visitor.asked_on.insert(visitor.route);
    for (const std::string& route : std::exchange(visitor.asked_on, {})) {
      frames.push_back(
          {route,
           {.agent = agent, .coordinator = id_, .notice = RunNotice{{ticket_, demand}, launched_, ports_}}});
    }
  }
}

bool LinkServer::admit(const Frame& frame, const std::string& route, Seconds now,
                       std::vector<LinkServerEvent>& events) {
  Visitor& visitor = visitors_[frame.agent];
  if (visitor.node) lose(*visitor.node, "it lost the coordinator and started afresh", events);
  if (frame.received > 0 || frame.first > 0 || frame.messages.empty()) {
    reply(route, frame, FrameKind::unknown_session);
    return false;
  }
  hello_in(frame);
  visitor.last_session = frame.session;
  to_notify_.insert(frame.agent);
  if (demand_for(visitor) == Demand::none) {
    visitor.told.reset();
    reply(route, frame, FrameKind::busy);
    return false;
  }
  if (visitor.invited) {
    for (auto& [agent, other] : visitors_) other.invited = false;
    notify_all_ = true;
  }
  visitor.node = next_node_++;
  peers_.emplace(*visitor.node, Peer{frame.agent, frame.session, route, Session(patience_, now)});
  change_seated(1);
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
  add_notices(frames);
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

void LinkServer::enter_queue(Ticket ticket, bool launched) {
  ticket_ = std::move(ticket);
  launched_ = launched;
}

void LinkServer::list_ports(std::vector<int> ports) {
  ports_ = std::move(ports);
  for (auto& [agent, visitor] : visitors_) visitor.told.reset();
  notify_all_ = true;
}

void LinkServer::set_demand(const std::string& agent, Demand demand) {
  Visitor& visitor = visitors_[agent];
  if (visitor.invited || visitor.demand != demand) to_notify_.insert(agent);
  visitor.demand = demand;
  visitor.invited = false;
}

void LinkServer::invite(const std::string& agent) {
  if (!std::exchange(visitors_[agent].invited, true)) to_notify_.insert(agent);
}

bool LinkServer::is_barred(const std::string& agent) const {
  const auto found = visitors_.find(agent);
  return found != visitors_.end() && found->second.barred;
}

void LinkServer::close_doors() { notify_all_ = std::exchange(room_, 0) > 0 || notify_all_; }

void LinkServer::change_seated(int change) {
  const bool had_room = has_room();
  seated_ += change;
  notify_all_ = notify_all_ || has_room() != had_room;
}

void LinkServer::dismiss(NodeId node) {
  if (const auto peer = peers_.find(node); peer != peers_.end()) visitors_[peer->second.agent].barred = true;
  release(node);
}

void LinkServer::release(NodeId node) {
  const auto peer = peers_.find(node);
  if (peer == peers_.end() || std::exchange(peer->second.dismissed, true)) return;
  change_seated(-1);
  to_notify_.insert(peer->second.agent);
}

void LinkServer::drop(NodeId node) {
  const auto peer = peers_.find(node);
  if (peer == peers_.end()) return;
  release(node);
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
