#pragma once

#include <string>
#include <string_view>

namespace coord::wire {

inline constexpr int default_port = 7464;

/// A TCP host and port, or the path of a private socket.
struct Address {
  std::string host;  ///< A name, an IPv4 or IPv6 address without brackets, or "*".
  int port = default_port;
  std::string path;

  /// Reads "host", "host:port", ":port", "[::1]:port", "::1" or "ipc://path". Throws an `Error`.
  static Address parse(std::string_view text);

  bool is_tcp() const { return path.empty(); }
  /// What `parse` reads.
  std::string text() const;
};

}  // namespace coord::wire
