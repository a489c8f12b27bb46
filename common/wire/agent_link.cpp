#include "common/wire/agent_link.hpp"

#include <algorithm>
#include <map>

#include <arpa/inet.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/wire/port_claims.hpp"
#include "common/wire/run_chooser.hpp"
#include "common/wire/socket.hpp"

namespace coord::wire {

/// One way to reach a machine. ZeroMQ tries only a name's first address, so each family is a way of its own.
struct Destination {
  Address address;
  bool ipv6 = false;
  bool is_name = false;
};

/// The socket of one line. ZeroMQ resolves the name anew at each try.
struct LineSocket : WatchedSocket {
  LineSocket(zmq::context_t& context, const Destination& to, const std::optional<ClusterKey>& key)
      : WatchedSocket(context, zmq::socket_type::dealer), address(to.address) {
    socket.set(zmq::sockopt::immediate, true);  // Stale frames must not pile up for a later coordinator.
    socket.set(zmq::sockopt::reconnect_ivl, 100);
    socket.set(zmq::sockopt::reconnect_ivl_max, 1000);
    if (address.is_tcp()) {
      socket.set(zmq::sockopt::ipv6, to.ipv6);
      socket.set(zmq::sockopt::connect_timeout, 3000);
      socket.set(zmq::sockopt::curve_serverkey, key->coordinator_public);
      socket.set(zmq::sockopt::curve_publickey, key->agent_public);
      socket.set(zmq::sockopt::curve_secretkey, key->agent_secret);
    }
    if (::zmq_connect(socket.handle(), ((address.is_tcp() ? "tcp://" : "") + address.text()).c_str()) != 0) {
      throw Error("cannot connect to {}: {}", address.text(), errno_text());
    }
  }

  Address address;
  int failed_handshakes = 0;
};

namespace {

std::vector<Destination> destinations_of(const std::vector<Address>& addresses) {
  std::vector<Destination> destinations;
  for (const Address& address : addresses) {
    in_addr parsed{};
    const bool is_ipv4 = !address.is_tcp() || ::inet_pton(AF_INET, address.host.c_str(), &parsed) == 1;
    const bool is_ipv6 = contains(address.host, ":");
    if (!is_ipv6) destinations.push_back({address, false, !is_ipv4});
    if (!is_ipv4) destinations.push_back({address, true, !is_ipv6});
  }
  return destinations;
}

std::vector<int> ports_of(const std::vector<Destination>& destinations) {
  std::vector<int> ports;
  ports.reserve(destinations.size());
  for (const Destination& destination : destinations) ports.push_back(destination.address.port);
  return ports;
}

}  // namespace

class AgentLink::Connection {
 public:
  Connection(std::vector<Destination> destinations, std::optional<ClusterKey> key, bool once)
      : chooser(random_hex(12), ports_of(destinations), once),
        destinations_(std::move(destinations)),
        key_(std::move(key)) {
    for (const Destination& to : destinations_) {
      if (to.address.is_tcp() && !key_)
        throw Error("connecting to {} needs the cluster's key", to.address.text());
    }
    std::vector<LinkEvent> none;
    expire(none);
  }

  std::vector<LinkEvent> wait(std::span<pollfd> others, Seconds limit) {
    send_due();
    std::vector<zmq::socket_t*> sockets;
    for (auto& [id, line] : sockets_) sockets.insert(sockets.end(), {&line.monitor, &line.socket});
    const Seconds now = monotonic_now();
    const auto readable = poll_sockets(sockets, others, std::min(limit, chooser.wake_at(now) - now));

    std::vector<LinkEvent> events;
    auto ready = readable.begin();
    for (auto& [id, line] : sockets_) {
      if (*ready++) watch_handshakes(id, line, events);
      if (*ready++) read(id, line, events);
    }
    expire(events);
    if (std::ranges::any_of(events, needs_prompt_answer)) send_due();
    return events;
  }

  ~Connection() {
    chooser.leave();
    send_due();
  }

  std::string host() const {
    const auto line = chooser.session_line();
    return line ? sockets_.at(*line).address.host : "";
  }

  RunChooser chooser;

 private:
  /// The caller may close the session over an `End`, and the coordinator waits to hear that it arrived.
  static bool needs_prompt_answer(const LinkEvent& event) {
    const auto* message = std::get_if<msg::ToAgent>(&event);
    return message != nullptr && std::holds_alternative<msg::End>(*message);
  }

  void expire(std::vector<LinkEvent>& events) {
    chooser.expire(monotonic_now(), events);
    std::erase_if(sockets_, [&](const auto& entry) { return !chooser.lines().contains(entry.first); });
    for (const auto& [id, line] : chooser.lines()) {
      if (sockets_.contains(id)) continue;
      Destination to = destinations_[line.address];
      to.address.port = line.port;
      // A lookup stalls its context's one I/O thread, so no name shares that with another address.
      sockets_.try_emplace(id, contexts_[to.is_name ? line.address : destinations_.size()], to, key_);
    }
  }

  void send_due() {
    for (const LineFrame& due : chooser.flush(monotonic_now())) {
      const std::string frame = encode(due.frame);
      // A frame that cannot go now is as good as lost, and is made up for.
      ::zmq_send(sockets_.at(due.line).socket.handle(), frame.data(), frame.size(), ZMQ_DONTWAIT);
    }
  }

  void read(LineId id, LineSocket& line, std::vector<LinkEvent>& events) {
    for (zmq::message_t frame; line.socket.recv(frame, zmq::recv_flags::dontwait);) {
      chooser.receive(id, frame.to_string_view(), monotonic_now(), events);
    }
  }

  void watch_handshakes(LineId id, LineSocket& line, std::vector<LinkEvent>& events) {
    // One broken handshake may just be a coordinator on its way out.
    constexpr int failures_to_believe = 5;
    while (const auto event = line.next_event()) {
      if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        line.failed_handshakes = 0;
        static_cast<void>(line.socket.get(zmq::sockopt::events));  // Lets the socket learn of its new pipe.
        chooser.on_connected(id);
        continue;
      }
      chooser.on_disconnected(id, monotonic_now());
      if (event == ZMQ_EVENT_DISCONNECTED || !chooser.is_given(chooser.lines().at(id))) continue;
      if (line.address.is_tcp())
        chooser.on_key_refused(id, spare_port(key_->coordinator_public, line.address.port));
      if (!chooser.established() &&
          (++line.failed_handshakes == failures_to_believe || event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)) {
        events.emplace_back(Refused{fmt::format(
            "the coordinator at {} does not accept this agent's key. Give both the same cluster key",
            line.address.text())});
      }
    }
  }

  std::vector<Destination> destinations_;
  std::optional<ClusterKey> key_;
  std::map<std::size_t, zmq::context_t> contexts_;
  std::map<LineId, LineSocket> sockets_;
};

AgentLink::AgentLink(const std::vector<Address>& addresses, std::optional<ClusterKey> key, bool once)
    : connection_(std::make_unique<Connection>(destinations_of(addresses), std::move(key), once)) {}

AgentLink::~AgentLink() = default;

void AgentLink::open(const msg::Hello& hello) { connection_->chooser.open(hello, monotonic_now()); }
void AgentLink::send(const msg::ToCoordinator& message) { connection_->chooser.send(message); }
void AgentLink::drain() { connection_->chooser.drain(); }
bool AgentLink::is_free() const { return !connection_->chooser.session_line(); }
std::size_t AgentLink::backlog() const { return connection_->chooser.backlog(); }
std::string AgentLink::coordinator_host() const { return connection_->host(); }

std::vector<LinkEvent> AgentLink::wait(std::span<pollfd> others, Seconds limit) {
  return connection_->wait(others, limit);
}

}  // namespace coord::wire
