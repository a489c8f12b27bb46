#include "common/wire/port_claims.hpp"

#include <algorithm>
#include <cerrno>
#include <cstddef>

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"

namespace coord::wire {
namespace {

Fd datagram_socket() { return Fd(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

/// Whether `bind` or `connect` succeeds with this abstract name.
template <class Call>
bool succeeds(Call call, const Fd& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(&address.sun_path[1], name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  return call(socket.get(), reinterpret_cast<sockaddr*>(&address), length) == 0;
}

std::string announcement_of(int first_port) { return fmt::format("coord-first-port-{}", first_port); }

}  // namespace

int spare_port(const std::string& public_key, int first_port) {
  constexpr int half = PortClaims::range / 2;
  const int offset = half + std::stoi(digest_of(public_key).substr(0, 2), nullptr, 16) % half;
  return std::min(first_port + offset, 65535);
}

PortClaims::PortClaims(const std::string& public_key, int first_port)
    : prefix_(fmt::format("coord-run-{}-{}-", digest_of(public_key).substr(0, 16), first_port)),
      first_port_(first_port),
      spare_port_(spare_port(public_key, first_port)) {}

int PortClaims::last_port() const { return std::min(first_port_ + range - 1, 65535); }

bool PortClaims::claim(int port) {
  Fd socket = datagram_socket();
  // Where such names are forbidden, a run still works alone.
  if (!succeeds(::bind, socket, prefix_ + std::to_string(port)) && errno == EADDRINUSE) return false;
  held_[port] = std::move(socket);
  return true;
}

std::vector<int> PortClaims::held_by_others() const {
  const Fd socket = datagram_socket();
  std::vector<int> ports;
  for (int port = first_port_; port <= last_port(); ++port) {
    if (!holds(port) && succeeds(::connect, socket, prefix_ + std::to_string(port))) ports.push_back(port);
  }
  return ports;
}

void PortClaims::announce_first_port() {
  announcement_ = datagram_socket();
  succeeds(::bind, announcement_, announcement_of(first_port_));
}

bool PortClaims::first_port_is_foreign() const {
  const Fd socket = datagram_socket();
  return succeeds(::connect, socket, announcement_of(first_port_)) &&
         !succeeds(::connect, socket, prefix_ + std::to_string(first_port_));
}

}  // namespace coord::wire
