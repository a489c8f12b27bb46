#pragma once

#include <string>
#include <thread>
#include <vector>

#include "common/base/files.hpp"
#include "common/wire/address.hpp"

namespace coord::launch {

/// The program with the libraries that it needs beyond glibc, each after a line "SIZE PATH". Throws an
/// `Error`.
std::string bundle_agent(const fs::path& program);

/// Sends a bundle to whoever connects and says the token. It needs no secrecy, and pods check its digest.
class BundleServer {
 public:
  /// Listens at `address`, or on any port if that one is taken. Throws an `Error`.
  BundleServer(std::string bundle, const wire::Address& address);
  BundleServer(const BundleServer&) = delete;
  BundleServer& operator=(const BundleServer&) = delete;
  ~BundleServer();

  int port() const { return port_; }
  const std::string& token() const { return token_; }
  std::string sha256() const;

 private:
  void serve() const;
  void answer(int client) const;
  /// False once the client has been silent for too long, or the server stops.
  bool wait_for(int socket, short events, int milliseconds) const;

  std::string bundle_;
  std::string token_;
  Fd socket_;
  int port_ = 0;
  Pipe stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace coord::launch
