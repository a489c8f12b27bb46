#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace coord {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close();

 private:
  int fd_ = -1;
};

/// Both ends close on exec.
struct Pipe {
  Pipe();

  Fd reader;
  Fd writer;
};

void set_nonblocking(int fd);

/// False, with `errno` set, if not all of it could be written.
bool write_all(int fd, std::string_view bytes);

enum class ReadStatus { data, would_block, closed };

/// Appends one read of up to 64 KiB. An error counts as `closed`.
ReadStatus read_some(int fd, std::string& into);

}  // namespace coord
