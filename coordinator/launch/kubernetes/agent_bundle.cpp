#include "coordinator/launch/kubernetes/agent_bundle.hpp"

#include <algorithm>
#include <array>
#include <vector>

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

constexpr std::size_t most_clients = 256;
constexpr Seconds token_wait{10};
constexpr Seconds send_wait{30};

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
  thread_ = std::jthread([this] { serve(); });
}

BundleServer::~BundleServer() { write_all(stop_.writer.get(), "\n"); }

std::string BundleServer::sha256() const {
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  ::crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(bundle_.data()), bundle_.size());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

struct BundleServer::Client {
  Fd socket;
  Seconds deadline;
  std::string said;
  bool has_token = false;
  std::size_t sent = 0;
};

void BundleServer::serve() const {
  constexpr int tick_ms = 1'000;
  std::vector<Client> clients;  // The oldest first.
  const auto first_stranger = [&] { return std::ranges::find(clients, false, &Client::has_token); };
  for (bool lacks_descriptors = false;;) {
    // When all places are taken by downloads, further pods wait in the socket's backlog.
    const bool accepts = !std::exchange(lacks_descriptors, false) &&
                         (clients.size() < most_clients || first_stranger() != clients.end());
    std::vector<pollfd> fds{{.fd = stop_.reader.get(), .events = POLLIN},
                            {.fd = accepts ? socket_.get() : -1, .events = POLLIN}};
    for (const Client& client : clients)
      fds.push_back({.fd = client.socket.get(), .events = client.has_token ? short{POLLOUT} : short{POLLIN}});
    ::poll(fds.data(), fds.size(), tick_ms);
    if (fds[0].revents != 0) return;

    const Seconds now = monotonic_now();
    for (std::size_t index = 0; index < clients.size(); ++index) {
      Client& client = clients[index];
      if ((fds[index + 2].revents != 0 && !answer(client, now)) || now > client.deadline)
        client.socket.close();
    }
    std::erase_if(clients, [](const Client& client) { return !client.socket; });

    if (fds[1].revents == 0) continue;
    if (clients.size() >= most_clients) {
      if (first_stranger() == clients.end()) continue;
      clients.erase(first_stranger());
    }
    Fd socket(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    lacks_descriptors = !socket && (errno == EMFILE || errno == ENFILE);
    if (socket) clients.push_back({.socket = std::move(socket), .deadline = now + token_wait});
  }
}

bool BundleServer::answer(Client& client, Seconds now) const {
  if (!client.has_token) {
    if (read_some(client.socket.get(), client.said) == ReadStatus::closed) return false;
    if (client.said.size() <= token_.size()) return true;
    if (client.said != token_ + "\n") return false;
    client.has_token = true;
  }
  const std::string_view rest = std::string_view(bundle_).substr(client.sent);
  const ssize_t sent = ::send(client.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (sent < 0) return errno == EAGAIN || errno == EINTR;
  client.sent += sent;
  client.deadline = now + send_wait;
  return client.sent < bundle_.size();
}

}  // namespace coord::launch
