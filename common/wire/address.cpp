#include "common/wire/address.hpp"

#include <algorithm>
#include <cctype>

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace coord::wire {

Address Address::parse(std::string_view text) {
  if (text.starts_with("ipc://") && text.size() > 6) return {.path = std::string(text.substr(6))};
  std::string_view host = text.starts_with("tcp://") ? text.substr(6) : text;
  std::optional<std::int64_t> port = default_port;
  const auto colon = host.rfind(':');
  if (colon != std::string_view::npos && (host.find(':') == colon || contains(host, "]:"))) {
    port = parse_integer(host.substr(colon + 1));
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const auto fits_a_host = [](unsigned char c) {
    return std::isalnum(c) != 0 || contains(".-_:%*", std::string(1, c));
  };
  if (text.empty() || !port || *port < 0 || *port > 65535 || !std::ranges::all_of(host, fits_a_host)) {
    throw Error("'{}' is no address. Write HOST, HOST:PORT or [IPV6]:PORT", text);
  }
  return {.host = host.empty() ? "*" : std::string(host), .port = static_cast<int>(*port)};
}

std::string Address::text() const {
  if (!is_tcp()) return "ipc://" + path;
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace coord::wire
