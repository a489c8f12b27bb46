#include "common/wire/socket.hpp"

#include <cstring>

#include "common/base/digest.hpp"
#include "common/model/limits.hpp"

namespace coord::wire {

WatchedSocket::WatchedSocket(zmq::context_t& context, zmq::socket_type type)
    : socket(context, type), monitor(context, zmq::socket_type::pair) {
  constexpr std::int64_t frame_overhead = 1 << 20;
  socket.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(limits::message_bytes) + frame_overhead);
  socket.set(zmq::sockopt::linger, 200);  // Long enough for a last word; the default hangs on a dead peer.
  // A connection that was cut silently is found out, so that a new one can take its place.
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, 30);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, 10);

  const std::string endpoint = "inproc://monitor-" + random_hex(8);
  ::zmq_socket_monitor(socket.handle(), endpoint.c_str(),
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL |
                           ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                           ZMQ_EVENT_DISCONNECTED);
  monitor.set(zmq::sockopt::linger, 0);
  monitor.set(zmq::sockopt::rcvhwm, 0);  // A full monitor would block the I/O thread.
  monitor.connect(endpoint);
}

WatchedSocket::~WatchedSocket() { ::zmq_socket_monitor(socket.handle(), nullptr, 0); }

std::optional<int> WatchedSocket::next_event() {
  zmq::message_t head;
  zmq::message_t endpoint;
  if (!monitor.recv(head, zmq::recv_flags::dontwait) || !monitor.recv(endpoint)) return std::nullopt;
  std::uint16_t event = 0;
  std::memcpy(&event, head.data(), sizeof event);
  return event;
}

std::vector<bool> poll_sockets(const std::vector<zmq::socket_t*>& sockets, std::span<pollfd> others,
                               Seconds limit) {
  std::vector<zmq_pollitem_t> items;
  items.reserve(sockets.size() + others.size());
  for (zmq::socket_t* socket : sockets) items.push_back({.socket = socket->handle(), .events = ZMQ_POLLIN});
  for (const pollfd& other : others) {
    const short events = (other.events & POLLOUT) != 0 ? ZMQ_POLLOUT : ZMQ_POLLIN;
    items.push_back({.fd = other.fd, .events = events});
  }
  ::zmq_poll(items.data(), static_cast<int>(items.size()), poll_timeout(limit));  // EINTR is an early return.

  std::vector<bool> readable(sockets.size());
  for (std::size_t i = 0; i < sockets.size(); ++i) readable[i] = items[i].revents != 0;
  for (std::size_t i = 0; i < others.size(); ++i) {
    const short ready = items[sockets.size() + i].revents;
    others[i].revents = static_cast<short>(ready == 0                   ? 0
                                           : (ready & ZMQ_POLLERR) != 0 ? others[i].events | POLLHUP
                                                                        : others[i].events);
  }
  return readable;
}

}  // namespace coord::wire
