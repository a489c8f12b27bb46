#include <algorithm>
#include <array>

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>

#include "common/base/environment.hpp"
#include "coordinator/launch/launcher.hpp"

namespace coord::launch {
namespace {

/// The addresses of one family that mean the same on another machine.
void add_interface_addresses(int family, Strings& hosts) {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
    if ((entry->ifa_flags & IFF_UP) == 0 || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
    std::array<char, NI_MAXHOST> text{};
    const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    if (::getnameinfo(entry->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0)
      continue;
    const std::string host = text.data();
    const bool link_local = host.starts_with("169.254.") || host.starts_with("fe80:");
    if (!link_local && std::ranges::find(hosts, host) == hosts.end()) hosts.push_back(host);
  }
}

}  // namespace

std::vector<wire::Address> reachable_addresses(const wire::Address& listening) {
  const bool both_families = listening.host.empty() || listening.host == "*" || listening.host == "::";
  if (!listening.is_tcp() || (!both_families && listening.host != "0.0.0.0")) return {listening};

  Strings hosts{host_name()};
  add_interface_addresses(AF_INET, hosts);
  if (both_families) add_interface_addresses(AF_INET6, hosts);

  std::vector<wire::Address> addresses;
  addresses.reserve(hosts.size());
  for (const std::string& host : hosts) addresses.push_back({.host = host, .port = listening.port});
  return addresses;
}

}  // namespace coord::launch
