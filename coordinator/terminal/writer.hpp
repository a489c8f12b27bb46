#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace coord::terminal {

/// Writes to a descriptor from a thread of its own, so that a pager or Ctrl-S does not hold up the run.
/// Once a write has failed, the rest is dropped.
class Writer {
 public:
  explicit Writer(int fd);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  /// Waits until all is written.
  ~Writer();

  /// Waits only while the reader is many megabytes behind.
  void write(std::string_view bytes);
  bool idle();
  void drain();

 private:
  void serve();

  int fd_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string backlog_;
  bool writing_ = false;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace coord::terminal
