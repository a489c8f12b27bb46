#include "agent/jobs/ranks/meeting_place.hpp"

#include <array>
#include <memory>

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "common/base/fd.hpp"

namespace coord::jobs::ranks {
namespace {

std::string numeric_host(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  const socklen_t size = address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

bool is_remote_address(const std::string& address) {
  return !address.empty() && !address.starts_with("127.") && address != "::1";
}

/// The two ends of a route. Both are empty if there is none.
struct Route {
  std::string from;
  std::string to;
};

Route route_to(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  if (host.empty() || ::getaddrinfo(host.c_str(), "9", &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    const Fd socket(::socket(each->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    auto* generic = reinterpret_cast<sockaddr*>(&own);
    if (::connect(socket.get(), each->ai_addr, each->ai_addrlen) == 0 &&
        ::getsockname(socket.get(), generic, &size) == 0) {
      return {numeric_host(generic), numeric_host(each->ai_addr)};
    }
  }
  return {};
}

}  // namespace

std::string own_address(const std::string& coordinator_host) {
  const std::string address = route_to(coordinator_host).from;
  return is_remote_address(address) ? address : "";
}

std::string lead_address(const std::string& address, const std::string& coordinator_host) {
  const std::string found = address.empty() ? route_to(coordinator_host).to : address;
  return found.empty() ? "127.0.0.1" : found;
}

Environment network_defaults(const std::string& lead) {
  const std::string own = route_to(lead).from;
  ifaddrs* first = nullptr;
  if (!is_remote_address(own) || is_remote_address(route_to(host_name()).to) || ::getifaddrs(&first) != 0)
    return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr != nullptr && numeric_host(each->ifa_addr) == own)
      return {{"GLOO_SOCKET_IFNAME", each->ifa_name}};
  }
  return {};
}

}  // namespace coord::jobs::ranks
