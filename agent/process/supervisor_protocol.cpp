#include "agent/process/supervisor_protocol.hpp"

#include <array>
#include <cstdint>
#include <cstring>

#include <sys/socket.h>

#include "common/wire/packing.hpp"

namespace coord::process {
namespace {

constexpr std::size_t most_fds = 8;

/// A frame is its length, which carries the descriptors, and then its bytes.
struct FrameHeader {
  FrameHeader() {
    message.msg_iov = parts.data();
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  FrameHeader(const FrameHeader&) = delete;
  FrameHeader& operator=(const FrameHeader&) = delete;

  std::uint32_t length = 0;
  std::array<iovec, 2> parts{iovec{&length, sizeof length}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(most_fds * sizeof(int))> control{};
  msghdr message{};
};

bool send_frame(int socket, std::string bytes, const std::vector<int>& fds) {
  ensure(fds.size() <= most_fds, "a frame has room for its descriptors");
  FrameHeader header;
  header.length = bytes.size();
  header.parts[1] = {bytes.data(), bytes.size()};
  header.message.msg_iovlen = 2;
  header.message.msg_controllen = fds.empty() ? 0 : CMSG_SPACE(fds.size() * sizeof(int));
  if (cmsghdr* rights = CMSG_FIRSTHDR(&header.message)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
    std::memcpy(CMSG_DATA(rights), fds.data(), fds.size() * sizeof(int));
  }
  const ssize_t sent = ::sendmsg(socket, &header.message, MSG_NOSIGNAL);
  if (sent < static_cast<ssize_t>(sizeof header.length)) return false;
  return write_all(socket, std::string_view(bytes).substr(sent - sizeof header.length));
}

std::optional<std::string> receive_frame(int socket, std::vector<Fd>& fds) {
  FrameHeader header;
  if (::recvmsg(socket, &header.message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof header.length) {
    return std::nullopt;
  }
  if (cmsghdr* rights = CMSG_FIRSTHDR(&header.message)) {
    std::vector<int> received((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(received.data(), CMSG_DATA(rights), received.size() * sizeof(int));
    for (const int fd : received) fds.emplace_back(fd);
  }
  std::string bytes(header.length, '\0');
  for (std::size_t have = 0; have < bytes.size();) {
    const ssize_t count = ::recv(socket, &bytes[have], bytes.size() - have, 0);
    if (count <= 0) return std::nullopt;
    have += count;
  }
  return bytes;
}

}  // namespace

bool send_request(int socket, const Request& request) {
  std::vector<int> fds;
  if (const auto* spawn = std::get_if<Spawn>(&request)) {
    for (const auto& [theirs, ours] : spawn->fds) fds.push_back(ours);
  }
  return send_frame(socket, wire::pack(request), fds);
}

bool send_reply(int socket, const Reply& reply) { return send_frame(socket, wire::pack(reply), {}); }

std::optional<Request> receive_request(int socket, std::vector<Fd>& owned) {
  owned.clear();
  const auto bytes = receive_frame(socket, owned);
  if (!bytes) return std::nullopt;
  auto request = wire::unpack<Request>(*bytes);
  if (auto* spawn = std::get_if<Spawn>(&request)) {
    if (owned.size() != spawn->fds.size()) return std::nullopt;
    auto received = owned.begin();
    for (auto& [theirs, ours] : spawn->fds) ours = received++->get();
  }
  return request;
}

std::optional<Reply> receive_reply(int socket) {
  std::vector<Fd> none;
  const auto bytes = receive_frame(socket, none);
  return bytes ? std::optional(wire::unpack<Reply>(*bytes)) : std::nullopt;
}

SocketPair::SocketPair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot make a socket pair: {}", errno_text());
  }
  ours = Fd(ends[0]);
  theirs = Fd(ends[1]);
}

}  // namespace coord::process
