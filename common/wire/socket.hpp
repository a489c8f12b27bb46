#pragma once

#include <optional>
#include <span>
#include <vector>

#include <poll.h>
#include <zmq.hpp>

#include "common/base/time.hpp"

/// What both ends of the link do with ZeroMQ.
namespace coord::wire {

/// A socket, and the monitor on which alone ZeroMQ tells of its handshakes.
struct WatchedSocket {
  WatchedSocket(zmq::context_t& context, zmq::socket_type type);
  WatchedSocket(const WatchedSocket&) = delete;
  WatchedSocket& operator=(const WatchedSocket&) = delete;
  ~WatchedSocket();

  /// The next `ZMQ_EVENT_*`, without waiting.
  std::optional<int> next_event();

  zmq::socket_t socket;
  zmq::socket_t monitor;
};

/// Waits until one of `sockets` is readable, one of `others` is ready, or `limit` has passed.
/// Returns, for each socket, whether it is readable.
std::vector<bool> poll_sockets(const std::vector<zmq::socket_t*>& sockets, std::span<pollfd> others,
                               Seconds limit);

}  // namespace coord::wire
