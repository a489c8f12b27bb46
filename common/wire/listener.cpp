#include "common/wire/listener.hpp"

#include <array>
#include <cerrno>
#include <iterator>
#include <thread>

#include <netdb.h>
#include <sys/resource.h>
#include <zmq_addon.hpp>

#include "common/base/error.hpp"
#include "common/wire/socket.hpp"

namespace coord::wire {
namespace {

constexpr Seconds look_interval{0.2};

/// Each agent takes a descriptor, and at the usual limit of 1,024 ZeroMQ spins instead of failing.
void raise_descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// ZeroMQ binds to addresses and interfaces, not to host names.
std::string numeric_host(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (host == "*" || ::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return host;
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  ::freeaddrinfo(found);
  return text.data();
}

}  // namespace

struct Listener::Sockets {
  zmq::context_t context;
  zmq::socket_t zap{context, zmq::socket_type::rep};
  WatchedSocket router{context, zmq::socket_type::router};
};

Listener::Listener(const Address& first, const std::optional<ClusterKey>& key, ServedBy served_by)
    : address_(first), first_port_(first.port), served_by_(served_by), sockets_(std::make_unique<Sockets>()) {
  raise_descriptor_limit();
  zmq::socket_t& router = sockets_->router.socket;
  router.set(zmq::sockopt::backlog, 4096);
  sockets_->zap.set(zmq::sockopt::linger, 0);
  if (first.is_tcp()) {
    if (!key || !key->coordinator_secret) {
      throw Error("an agent's key cannot start a run. Give --key the file without the ending .agent");
    }
    agent_public_ = key->agent_public;
    // Without this handler CURVE would accept any client.
    sockets_->zap.bind("inproc://zeromq.zap.01");
    router.set(zmq::sockopt::zap_domain, "coord");
    router.set(zmq::sockopt::curve_server, true);
    router.set(zmq::sockopt::curve_secretkey, *key->coordinator_secret);
    take_port(*key);
    look_at_ = -never;
  } else if (!bind(0)) {
    refuse_port();
  }
}

Listener::~Listener() = default;

bool Listener::bind(int port) {
  zmq::socket_t& router = sockets_->router.socket;
  std::string endpoint = address_.text();
  if (address_.is_tcp()) {
    const Address numeric{.host = numeric_host(address_.host), .port = port};
    router.set(zmq::sockopt::ipv6, numeric.host == "*" || contains(numeric.host, ":"));
    endpoint = "tcp://" + numeric.text();
  }
  return ::zmq_bind(router.handle(), endpoint.c_str()) == 0;
}

void Listener::refuse_port() const {
  const std::string cause =
      errno == EADDRINUSE ? "the port is in use, and not by a run with the same --listen" : errno_text();
  throw Error("cannot listen on {}: {}. Choose another address with --listen", first_address().text(), cause);
}

void Listener::take_port(const ClusterKey& key) {
  if (first_port_ == 0) {
    if (!bind(0)) refuse_port();
    address_.port = first_port_ =
        Address::parse(sockets_->router.socket.get(zmq::sockopt::last_endpoint)).port;
    claims_.emplace(key.coordinator_public, first_port_).claim(first_port_);
    return claims_->announce_first_port();
  }
  const bool is_launched = served_by_ != ServedBy::standing_agents;
  const bool has_own_key = served_by_ == ServedBy::agents_with_own_key;
  // There it could not tell standing agents of other runs, and would keep those from starting.
  const bool avoids_first = has_own_key && first_port_ == default_port;
  claims_.emplace(key.coordinator_public, first_port_);
  // A run that was killed may lose its claim a moment before its port.
  for (int tries = 1; !avoids_first && !claims_->first_port_is_foreign() && claims_->claim(first_port_);
       ++tries) {
    if (bind(first_port_)) return claims_->announce_first_port();
    if (errno == EADDRINUSE && (has_own_key || (is_launched && first_port_ == default_port))) break;
    if (errno != EADDRINUSE || tries == 10) refuse_port();
    claims_->release(first_port_);
    std::this_thread::sleep_for(Seconds(0.03));
  }
  claims_->release(first_port_);
  for (address_.port = first_port_ + 1; address_.port <= claims_->last_port(); ++address_.port) {
    // Standing agents need not hear of a run that has its own.
    if ((is_launched || claims_->claim(address_.port)) && bind(address_.port)) return;
    claims_->release(address_.port);
  }
  throw Error("cannot listen on {} or any port up to {}: all are in use. Wait for a run to end",
              first_address().text(), claims_->last_port());
}

void Listener::take_meeting_port() {
  if (claims_->holds(first_port_)) return;
  const int port = claims_->meeting_port();
  if (claims_->holds(port) || !claims_->claim(port)) return;
  if (!bind(port)) return claims_->release(port);
  if (port == first_port_) claims_->announce_first_port();
}

void Listener::look_for_other_runs(Incoming& incoming) {
  if (monotonic_now() < look_at_) return;
  look_at_ = monotonic_now() + look_interval;
  if (served_by_ == ServedBy::standing_agents) take_meeting_port();
  if (std::vector<int> ports = claims_->held_by_others(); ports != other_ports_)
    incoming.other_ports = other_ports_ = std::move(ports);
}

std::vector<LinkServerEvent> Listener::Incoming::pass_to(LinkServer& link_server, Seconds now) const {
  std::vector<LinkServerEvent> events;
  if (turned_away) events.emplace_back(*turned_away);
  if (other_ports) link_server.list_ports(*other_ports);
  for (const Packet& packet : packets) link_server.receive(packet, now, events);
  link_server.expire(now, events);
  return events;
}

Listener::Incoming Listener::wait(std::span<pollfd> others, Seconds limit) {
  WatchedSocket& router = sockets_->router;
  const auto readable = poll_sockets({&router.socket, &router.monitor, &sockets_->zap}, others,
                                     std::min(limit, look_at_ - monotonic_now()));
  if (readable[2]) judge_keys();

  Incoming incoming;
  look_for_other_runs(incoming);
  while (const auto event = readable[1] ? router.next_event() : std::nullopt) {
    if (event != ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL && event != ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) continue;
    incoming.turned_away = {"an agent was turned away: it does not hold this cluster's key"};
  }

  // Bounded, so that heartbeats and the display keep their pace under a flood.
  constexpr std::size_t most_bytes = std::size_t{4} << 20U;
  std::vector<zmq::message_t> parts;
  for (std::size_t bytes = 0; readable[0] && bytes < most_bytes; parts.clear()) {
    if (!zmq::recv_multipart(router.socket, std::back_inserter(parts), zmq::recv_flags::dontwait)) break;
    bytes += parts.back().size() + 1;
    incoming.packets.push_back({parts.front().to_string(), parts.back().to_string()});
  }
  return incoming;
}

void Listener::send(const std::vector<Packet>& packets) {
  void* router = sockets_->router.socket.handle();
  for (const Packet& packet : packets) {
    ::zmq_send(router, packet.route.data(), packet.route.size(), ZMQ_SNDMORE | ZMQ_DONTWAIT);
    ::zmq_send(router, packet.bytes.data(), packet.bytes.size(), ZMQ_DONTWAIT);
  }
}

/// Answers the requests of ZeroMQ's authentication protocol (RFC 27).
void Listener::judge_keys() {
  constexpr std::size_t mechanism = 5;
  constexpr std::size_t client_key = 6;
  std::vector<zmq::message_t> request;
  for (; zmq::recv_multipart(sockets_->zap, std::back_inserter(request), zmq::recv_flags::dontwait);
       request.clear()) {
    const bool admitted = request.size() > client_key && request[mechanism].to_string_view() == "CURVE" &&
                          request[client_key].to_string_view() == agent_public_;
    const std::array<zmq::const_buffer, 6> reply{zmq::str_buffer("1.0"),
                                                 zmq::const_buffer(request[1].data(), request[1].size()),
                                                 admitted ? zmq::str_buffer("200") : zmq::str_buffer("400")};
    zmq::send_multipart(sockets_->zap, reply);
  }
}

}  // namespace coord::wire
