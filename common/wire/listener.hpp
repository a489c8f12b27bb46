#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include <poll.h>

#include "common/wire/address.hpp"
#include "common/wire/key.hpp"
#include "common/wire/link_server.hpp"

namespace coord::wire {

/// The coordinator's socket. Over TCP it admits only holders of the cluster's key.
class Listener {
 public:
  struct Incoming {
    std::vector<Packet> packets;
    std::optional<TurnedAway> turned_away;
  };

  /// Port 0 takes a free one. Throws an `Error` if the address cannot be had.
  Listener(const Address& address, const std::optional<ClusterKey>& key);
  ~Listener();

  const Address& address() const { return address_; }

  /// Waits for packets, for one of `others`, or for `limit`.
  Incoming wait(std::span<pollfd> others, Seconds limit);

  /// Never blocks. A packet that cannot go is as good as lost, and its session makes up for it.
  void send(const std::vector<Packet>& packets);

 private:
  struct Sockets;

  void bind();
  void judge_keys();

  Address address_;
  std::string agent_public_;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace coord::wire
