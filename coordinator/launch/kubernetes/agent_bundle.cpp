#include "coordinator/launch/kubernetes/agent_bundle.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <netdb.h>
#include <poll.h>
#include <sodium.h>
#include <sys/socket.h>

#include "common/base/child.hpp"
#include "common/base/digest.hpp"
#include "common/base/error.hpp"

namespace coord::launch {
namespace {

constexpr int downloads_at_once = 8;
constexpr int token_wait_ms = 3'000;
constexpr int send_wait_ms = 30'000;

/// These must match the image's own loader.
bool is_of_glibc(const std::string& library) {
  constexpr std::array names{"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"};
  return contains(library, "ld-linux") ||
         std::ranges::count(names, library.substr(0, library.find(".so"))) > 0;
}

Fd listen_on(const char* host, int port) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host, std::to_string(port).c_str(), &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int on = 1;
  const int off = 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    return {};
  return socket;
}

int port_of(const Fd& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket.get(), address, &size);
  ::getnameinfo(address, size, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return static_cast<int>(parse_integer(port.data()).value_or(0));
}

}  // namespace

std::string bundle_agent(const fs::path& program) {
  std::string bundle;
  const auto add = [&](const std::string& name, const fs::path& file) {
    const std::string bytes = read_file(file);
    bundle += fmt::format("{} {}\n", bytes.size(), name) + bytes;
  };
  add("bin/coord-agent", program);

  // The loader then prints "libzmq.so.5 => /lib/libzmq.so.5 (0x...)" for each, and runs nothing.
  Environment env = own_environment();
  env["LD_TRACE_LOADED_OBJECTS"] = "1";
  env.erase("LD_PRELOAD");
  for (const std::string& line : split_lines(capture({.command = {program, "--version"}, .env = env}).out)) {
    const std::size_t arrow = line.find(" => ");
    const std::size_t end = line.rfind(" (0x");
    if (arrow == std::string::npos || end == std::string::npos || end <= arrow + 4) continue;
    const std::string name(trim(std::string_view(line).substr(0, arrow)));
    if (!is_of_glibc(name)) add("lib/" + name, line.substr(arrow + 4, end - arrow - 4));
  }
  return bundle;
}

BundleServer::BundleServer(std::string bundle, const wire::Address& address)
    : bundle_(std::move(bundle)), token_(random_hex(16)) {
  const Strings hosts = address.host == "*" ? Strings{"::", "0.0.0.0"} : Strings{address.host};
  for (const int port : {address.port <= 65535 ? address.port : 0, 0}) {
    for (const std::string& host : hosts) {
      if (!socket_) socket_ = listen_on(host.c_str(), port);
    }
  }
  if (!socket_)
    throw Error("cannot listen on {} to send the agent to the pods: {}", address.host, errno_text());
  port_ = port_of(socket_);
  for (int thread = 0; thread < downloads_at_once; ++thread) threads_.emplace_back([this] { serve(); });
}

BundleServer::~BundleServer() { write_all(stop_.writer.get(), "\n"); }

std::string BundleServer::sha256() const {
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  ::crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(bundle_.data()), bundle_.size());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool BundleServer::wait_for(int socket, short events, int milliseconds) const {
  std::array fds{pollfd{.fd = socket, .events = events}, pollfd{.fd = stop_.reader.get(), .events = POLLIN}};
  return ::poll(fds.data(), fds.size(), milliseconds) != 0 && fds[1].revents == 0;
}

void BundleServer::serve() const {
  while (wait_for(socket_.get(), POLLIN, -1)) {
    const Fd client(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client) answer(client.get());
  }
}

void BundleServer::answer(int client) const {
  std::string said;
  while (said.size() <= token_.size()) {
    if (!wait_for(client, POLLIN, token_wait_ms) || read_some(client, said) == ReadStatus::closed) return;
  }
  if (said != token_ + "\n") return;
  for (std::string_view rest = bundle_; !rest.empty() && wait_for(client, POLLOUT, send_wait_ms);) {
    const ssize_t sent = ::send(client, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

}  // namespace coord::launch
