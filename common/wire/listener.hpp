#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <poll.h>

#include "common/wire/address.hpp"
#include "common/wire/key.hpp"
#include "common/wire/link_server.hpp"
#include "common/wire/port_claims.hpp"

namespace coord::wire {

/// Who serves a run: agents that look for runs at a known port, or agents that are told where this one is.
/// Those may have a key that no other run or agent has.
enum class ServedBy { standing_agents, launched_agents, agents_with_own_key };

/// The coordinator's socket. Over TCP it admits only holders of the cluster's key. The runs of one machine
/// take the ports from the given one upwards. One of them always listens on that first port as well, and
/// agents learn of the others from it. While a run with another key has that port, they use the `spare_port`.
class Listener {
 public:
  struct Incoming {
    std::vector<Packet> packets;
    std::optional<TurnedAway> turned_away;
    std::optional<std::vector<int>> other_ports;  ///< If they have changed.

    /// Also lets the sessions expire.
    std::vector<LinkServerEvent> pass_to(LinkServer& link_server, Seconds now) const;
  };

  /// Port 0 takes a free one as the first. Throws an `Error` if the address cannot be had.
  Listener(const Address& first, const std::optional<ClusterKey>& key, ServedBy served_by);
  ~Listener();

  /// Where this very run is.
  const Address& address() const { return address_; }
  /// Where standing agents look for runs, and later runs for a port.
  Address first_address() const { return {address_.host, first_port_, address_.path}; }
  bool first_port_is_foreign() const { return claims_ && claims_->first_port_is_foreign(); }

  /// Waits for packets, for one of `others`, or for `limit`.
  Incoming wait(std::span<pollfd> others, Seconds limit);

  /// Never blocks. A packet that cannot go is as good as lost, and its session makes up for it.
  void send(const std::vector<Packet>& packets);

 private:
  struct Sockets;

  /// False, with `errno` set, if it fails.
  bool bind(int port);
  void take_port(const ClusterKey& key);
  [[noreturn]] void refuse_port() const;
  /// Unless another run of the cluster has it.
  void take_meeting_port();
  void look_for_other_runs(Incoming& incoming);
  void judge_keys();

  Address address_;
  int first_port_;
  ServedBy served_by_;
  std::string agent_public_;
  std::vector<int> other_ports_;
  Seconds look_at_ = never;
  std::optional<PortClaims> claims_;  ///< They outlive the sockets, so a port without one is free.
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace coord::wire
