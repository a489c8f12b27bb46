#pragma once

#include <string>
#include <thread>

#include "common/base/files.hpp"
#include "common/base/time.hpp"
#include "common/wire/address.hpp"

namespace coord::launch {

/// The program with the libraries that it needs beyond glibc, each after a line "SIZE PATH". Throws an
/// `Error`.
std::string bundle_agent(const fs::path& program);

/// Sends a bundle to whoever connects and says the token. It needs no secrecy, and pods check its digest.
/// No client waits for another, however slow that is.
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
  struct Client;

  void serve() const;
  /// Goes as far as it can without waiting. False once there is no more to do for this client.
  bool answer(Client& client, Seconds now) const;

  std::string bundle_;
  std::string token_;
  Fd socket_;
  int port_ = 0;
  Pipe stop_;
  std::jthread thread_;
};

}  // namespace coord::launch
