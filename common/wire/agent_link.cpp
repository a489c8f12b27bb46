#include "common/wire/agent_link.hpp"

#include <algorithm>
#include <list>

#include <arpa/inet.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/wire/socket.hpp"

namespace coord::wire {

enum class Family { ipv4, ipv6 };

/// One way to reach the coordinator. ZeroMQ resolves the name anew at each try.
struct Line : WatchedSocket {
  Line(zmq::context_t& context, const Address& to, Family family, const std::optional<ClusterKey>& key)
      : WatchedSocket(context, zmq::socket_type::dealer), address(to) {
    socket.set(zmq::sockopt::immediate, true);  // Stale frames must not pile up for a later coordinator.
    socket.set(zmq::sockopt::reconnect_ivl, 100);
    socket.set(zmq::sockopt::reconnect_ivl_max, 1000);
    if (address.is_tcp()) {
      socket.set(zmq::sockopt::ipv6, family == Family::ipv6);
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
  bool connected = false;
  int failed_handshakes = 0;
};

namespace {

/// ZeroMQ tries only a name's first address, so each family gets a line of its own.
std::vector<Family> families_of(const Address& address) {
  in_addr parsed{};
  if (!address.is_tcp() || ::inet_pton(AF_INET, address.host.c_str(), &parsed) == 1) return {Family::ipv4};
  if (contains(address.host, ":")) return {Family::ipv6};
  return {Family::ipv4, Family::ipv6};
}

}  // namespace

class AgentLink::Connection {
 public:
  Connection(std::vector<Address> addresses, std::optional<ClusterKey> key)
      : addresses_(std::move(addresses)), key_(std::move(key)) {
    for (const Address& address : addresses_) {
      if (address.is_tcp() && !key_) throw Error("connecting to {} needs the cluster's key", address.text());
    }
    dial();
  }

  void open(const msg::Hello& hello) {
    // The next coordinator may answer elsewhere, and a line that was cut may be dead without a sign.
    if (settled_) {
      send_due();
      dial();
    }
    link_client.open(hello, monotonic_now());
  }

  std::vector<LinkEvent> wait(std::span<pollfd> others, Seconds limit) {
    send_due();
    std::vector<zmq::socket_t*> sockets;
    for (Line& line : lines_) sockets.insert(sockets.end(), {&line.monitor, &line.socket});
    // With nobody to talk to there is no timer either: an idle agent sleeps.
    const bool timed = link_client.established() || std::ranges::any_of(lines_, &Line::connected);
    const auto readable = poll_sockets(
        sockets, others, std::min(limit, timed ? link_client.wake_at() - monotonic_now() : never));

    std::vector<LinkEvent> events;
    auto ready = readable.begin();
    for (Line& line : lines_) {
      if (*ready++) watch_handshakes(line, events);
      if (*ready++) read(line, events);
      if (!settled_ && link_client.established()) {
        settle_on(line);
        break;
      }
    }
    link_client.expire(monotonic_now(), events);
    if (std::ranges::any_of(events, needs_prompt_answer)) send_due();
    return events;
  }

  ~Connection() { send_due(); }

  std::string host() const { return lines_.front().address.is_tcp() ? lines_.front().address.host : ""; }

  LinkClient link_client{random_hex(12)};

 private:
  /// The caller may close the session over an `End`, and the coordinator waits to hear that it arrived.
  static bool needs_prompt_answer(const LinkEvent& event) {
    const auto* message = std::get_if<msg::ToAgent>(&event);
    return message != nullptr && std::holds_alternative<msg::End>(*message);
  }

  void dial() {
    lines_.clear();
    settled_ = false;
    for (const Address& address : addresses_) {
      for (const Family family : families_of(address)) lines_.emplace_back(context_, address, family, key_);
    }
  }

  /// The other lines' name lookups would stall the one I/O thread.
  void settle_on(const Line& line) {
    lines_.remove_if([&](const Line& other) { return &other != &line; });
    settled_ = true;
  }

  void send_due() {
    for (const Frame& due : link_client.flush(monotonic_now())) {
      const std::string frame = encode(due);
      // A frame that cannot go now is as good as lost, and the session makes up for it.
      for (Line& line : lines_) ::zmq_send(line.socket.handle(), frame.data(), frame.size(), ZMQ_DONTWAIT);
    }
  }

  void read(Line& line, std::vector<LinkEvent>& events) {
    for (zmq::message_t frame; line.socket.recv(frame, zmq::recv_flags::dontwait);) {
      link_client.receive(frame.to_string_view(), monotonic_now(), events);
    }
  }

  void watch_handshakes(Line& line, std::vector<LinkEvent>& events) {
    // One broken handshake may just be a coordinator on its way out.
    constexpr int failures_to_believe = 5;
    while (const auto event = line.next_event()) {
      line.connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
      if (line.connected) {
        line.failed_handshakes = 0;
        static_cast<void>(line.socket.get(zmq::sockopt::events));  // Lets the socket learn of its new pipe.
        link_client.reconnected();
      } else if (event != ZMQ_EVENT_DISCONNECTED && !link_client.established() &&
                 (++line.failed_handshakes == failures_to_believe ||
                  event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)) {
        events.emplace_back(Refused{fmt::format(
            "the coordinator at {} does not accept this agent's key. Give both the same cluster key",
            line.address.text())});
      }
    }
  }

  std::vector<Address> addresses_;
  std::optional<ClusterKey> key_;
  zmq::context_t context_;
  std::list<Line> lines_;
  bool settled_ = false;
};

AgentLink::AgentLink(std::vector<Address> addresses, std::optional<ClusterKey> key)
    : connection_(std::make_unique<Connection>(std::move(addresses), std::move(key))) {}

AgentLink::~AgentLink() = default;

void AgentLink::open(const msg::Hello& hello) { connection_->open(hello); }
void AgentLink::send(const msg::ToCoordinator& message) { connection_->link_client.send(message); }
std::size_t AgentLink::backlog() const { return connection_->link_client.backlog(); }
std::string AgentLink::coordinator_host() const { return connection_->host(); }

std::vector<LinkEvent> AgentLink::wait(std::span<pollfd> others, Seconds limit) {
  return connection_->wait(others, limit);
}

}  // namespace coord::wire
