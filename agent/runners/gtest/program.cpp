#include "agent/runners/gtest/program.hpp"

#include <array>
#include <cerrno>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/error.hpp"

namespace coord::runners {

GtestPort::GtestPort() : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (!listener_ ||
      ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0) {
    throw Error("cannot listen on 127.0.0.1 for GoogleTest's results: {}. Is the loopback interface up?",
                errno_text());
  }
}

std::string GtestPort::flag() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  ::getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return fmt::format("--gtest_stream_result_to=127.0.0.1:{}", ntohs(address.sin_port));
}

void GtestPort::add_watches(std::vector<pollfd>& watched) const {
  watched.push_back({.fd = listener_.get(), .events = POLLIN});
  for (const Connection& connection : connections_)
    watched.push_back({.fd = connection.socket.get(), .events = POLLIN});
}

void GtestPort::receive(Strings& lines) {
  while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    connections_.push_back({.socket = std::move(socket)});
  }
  constexpr std::size_t most_at_once = std::size_t{8} << 20U;  // More than a socket holds.
  connections_.remove_if([&](Connection& connection) {
    std::string bytes;
    ReadStatus status = ReadStatus::data;
    while (status == ReadStatus::data && bytes.size() < most_at_once) {
      // The sender holds a line back until the one before is acknowledged.
      const int on = 1;
      ::setsockopt(connection.socket.get(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
      status = read_some(connection.socket.get(), bytes);
    }
    connection.lines.feed(bytes);
    while (auto line = connection.lines.next()) {
      if (*line == "event=TestProgramStart" && !std::exchange(has_speaker_, true)) connection.heard = true;
      if (connection.heard) lines.push_back(std::move(*line));
    }
    return status == ReadStatus::closed;
  });
}

std::size_t GtestPort::count_connections() {
  std::size_t count = 0;
  while (Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC))) ++count;
  return count;
}

GtestProgram::GtestProgram(ChildOptions options) {
  // In packet mode each write takes a page of its own, and this pipe has one page. On a kernel that grants
  // neither, the program may start a test that it is then not credited with.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | O_DIRECT) != 0 && ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot create a pipe: {}", errno_text());
  }
  output_ = Fd(ends[0]);
  const Fd writer(ends[1]);
  ::fcntl(output_.get(), F_SETPIPE_SZ, 1);
  set_nonblocking(output_.get());
  options.fds = {{STDOUT_FILENO, writer.get()}, {STDERR_FILENO, writer.get()}};
  options.command.push_back(port_.flag());
  child_.emplace(options);
}

std::optional<GtestNews> GtestProgram::next() {
  for (;;) {
    if (auto news = stream_.take_events()) return news;
    // A process that it left behind may keep the pipe open, so its own exit counts as the end.
    const bool exited = child_->wait(Seconds::zero()).has_value();
    if (gather()) continue;
    if (exited) return std::nullopt;
    await_activity();
  }
}

/// Hands on no event ahead of a write that came before it. False if there was nothing.
bool GtestProgram::gather() {
  if (!held_.empty())
    ensure(::read(output_.get(), held_.data(), held_.size()) > 0, "a held write can be read");
  held_.clear();
  Strings lines;
  port_.receive(lines);
  const std::string bytes = peek_output();
  if (!bytes.empty()) {
    write_all(STDOUT_FILENO, bytes);
    stream_.on_output(bytes);
    port_.receive(lines);
  }
  for (const std::string& line : lines) stream_.on_line(line);
  return !bytes.empty() || !lines.empty();
}

std::string GtestProgram::peek_output() {
  if (!output_) return "";
  constexpr std::size_t largest_page = 64U << 10U;
  const auto copied = ::tee(output_.get(), copy_.writer.get(), largest_page, SPLICE_F_NONBLOCK);
  if (copied > 0) {
    read_some(copy_.reader.get(), held_);
    return held_;
  }
  std::string bytes;
  if ((copied == 0 || errno != EAGAIN) && read_some(output_.get(), bytes) == ReadStatus::closed)
    output_.close();
  return bytes;
}

void GtestProgram::await_activity() {
  constexpr int exit_check_ms = 100;
  std::vector<pollfd> watched{{.fd = output_.get(), .events = POLLIN},
                              {.fd = child_->exit_fd(), .events = POLLIN}};
  port_.add_watches(watched);
  ::poll(watched.data(), watched.size(), exit_check_ms);
}

}  // namespace coord::runners
