#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <poll.h>

#include "common/model/messages.hpp"
#include "common/wire/address.hpp"
#include "common/wire/key.hpp"
#include "common/wire/link_client.hpp"

namespace coord::wire {

/// An agent's end of the link. It connects and reconnects by itself. For one thread only.
class AgentLink {
 public:
  /// TCP needs a key. It finds all runs on the machines of `addresses`. `once` is for one that a run started.
  AgentLink(const std::vector<Address>& addresses, std::optional<ClusterKey> key, bool once);
  ~AgentLink();

  /// Starts a session, in place of any earlier one. `hello` is offered to the first run that wants it.
  void open(const msg::Hello& hello);
  /// Asks the present run to give the agent no more work, and joins no other.
  void drain();
  /// Neither in a session, nor waiting for the answer to an offer.
  bool is_free() const;

  /// Queues a message for the next `wait`. Throws an `Error` if it is over `limits::message_bytes`.
  void send(const msg::ToCoordinator& message);

  /// The bytes that the coordinator has yet to acknowledge.
  std::size_t backlog() const;
  /// The host at which the coordinator has answered. Empty for a private socket.
  std::string coordinator_host() const;

  /// Sends what is queued, then waits for news, for one of `others`, or for `limit`. It may return early with
  /// nothing. What it returns is already acknowledged. After `Lost`, the link is silent until `open`.
  std::vector<LinkEvent> wait(std::span<pollfd> others, Seconds limit);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace coord::wire
