#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "common/wire/session.hpp"

namespace coord::wire {

struct Packet {
  std::string route;  ///< Names a connection.
  std::string bytes;
};

/// A packet before it is encoded.
struct RoutedFrame {
  std::string route;
  Frame frame;
};

/// A node's first message is always `Hello`.
struct Heard {
  NodeId node = 0;
  msg::ToCoordinator message;
};

/// Nothing more will be heard of this node.
struct Gone {
  NodeId node = 0;
  std::string reason;
};

/// Every agent that knows of the run is seen again and again, whether it is free or serves this or another.
struct AgentSeen {
  std::string agent;
  msg::Hello hello;
  Presence presence;
};

/// Someone was turned away for a wrong key or version.
struct TurnedAway {
  std::string reason;
  std::optional<OtherVersion> agent;
};

using LinkServerEvent = std::variant<Heard, Gone, AgentSeen, TurnedAway>;

/// The coordinator's side of the link, without the socket: one session for each agent that it has room for.
/// It tells every agent whether the run wants it. By default it does, while there is room.
class LinkServer {
 public:
  LinkServer(int room, Seconds patience, NodeId first_node = 0);

  void receive(const Packet& packet, Seconds now, std::vector<LinkServerEvent>& events);
  void receive(RoutedFrame frame, Seconds now, std::vector<LinkServerEvent>& events);
  void expire(Seconds now, std::vector<LinkServerEvent>& events);

  /// Ignored for a node that is gone. Throws an `Error` for a message over the limit.
  void send(NodeId node, const msg::ToAgent& message);
  /// The packets that are due. They acknowledge all that was heard, so record that first.
  std::vector<Packet> flush(Seconds now);
  std::vector<RoutedFrame> flush_frames(Seconds now);

  /// Gives the run its place in the queue. A `launched` one takes no standing agent.
  void enter_queue(Ticket ticket, bool launched);
  const Ticket& ticket() const { return ticket_; }
  /// Where the other runs of this machine listen.
  void list_ports(std::vector<int> ports);
  /// How much the run wants this agent while there is room. It withdraws an invitation.
  void set_demand(const std::string& agent, Demand demand);
  /// Wants this agent even if there is no room, until any invited agent has come.
  void invite(const std::string& agent);
  bool has_room() const { return seated_ < room_; }
  bool is_barred(const std::string& agent) const;

  /// Delivers what is queued for the node, hears no more of it, and never admits that agent again.
  void dismiss(NodeId node);
  /// The same, but the agent may stand by and come back.
  void release(NodeId node);
  /// Forgets the node at once. Its agent may come back as a new one.
  void drop(NodeId node);
  void close_doors();

  std::size_t backlog(NodeId node) const;
  bool empty() const { return peers_.empty(); }
  Seconds wake_at() const { return peers_.empty() ? never : sweep_at_; }

 private:
  struct Peer {
    std::string agent;
    std::uint64_t number = 0;
    std::string route;
    Session session;
    bool dismissed = false;
  };

  /// What is remembered of an agent, so that a late frame cannot revive a session.
  struct Visitor {
    std::uint64_t last_session = 0;
    std::optional<NodeId> node;
    bool barred = false;
    bool invited = false;
    Demand demand = Demand::wanted;
    std::string route;               ///< Of its latest presence.
    std::set<std::string> asked_on;  ///< The routes of those that are not answered yet.
    std::optional<Demand> told;      ///< Nothing if it is owed a notice.
    bool is_standing = false;
  };

  void accept(Frame frame, const std::string& route, Seconds now, std::vector<LinkServerEvent>& events);
  void on_presence(Frame frame, const std::string& route, std::vector<LinkServerEvent>& events);
  Demand demand_for(const Visitor& visitor) const;
  void add_notices(std::vector<RoutedFrame>& frames);
  void change_seated(int change);
  bool admit(const Frame& frame, const std::string& route, Seconds now, std::vector<LinkServerEvent>& events);
  void lose(NodeId node, std::string reason, std::vector<LinkServerEvent>& events);
  void reply(const std::string& route, const Frame& to, FrameKind kind);

  std::string id_;
  Ticket ticket_;
  bool launched_ = false;
  std::vector<int> ports_;
  int room_;
  Seconds patience_;
  NodeId next_node_;
  int seated_ = 0;
  std::map<NodeId, Peer> peers_;
  std::unordered_map<std::string, Visitor> visitors_;
  std::set<NodeId> stirred_;         ///< Those that may have a frame due.
  std::set<std::string> to_notify_;  ///< The agents that may have a notice due.
  bool notify_all_ = false;
  std::vector<RoutedFrame> replies_;
  Seconds sweep_at_{};
};

}  // namespace coord::wire
