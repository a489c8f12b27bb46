#include "coordinator/terminal/writer.hpp"

#include <csignal>

#include "common/base/fd.hpp"

namespace coord::terminal {

Writer::Writer(int fd) : fd_(fd) {
  // The thread inherits this mask. It leaves the run's signals to the main thread, and a closed pipe is
  // only a failed write to it.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread([this] { serve(); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Writer::~Writer() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Writer::write(std::string_view bytes) {
  constexpr std::size_t longest_backlog = std::size_t{16} << 20U;
  if (bytes.empty()) return;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return backlog_.size() < longest_backlog; });
  backlog_ += bytes;
  changed_.notify_all();
}

bool Writer::idle() {
  const std::lock_guard lock(mutex_);
  return backlog_.empty() && !writing_;
}

void Writer::drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return backlog_.empty() && !writing_; });
}

void Writer::serve() {
  bool open = true;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !backlog_.empty() || closing_; });
    if (backlog_.empty()) return;
    const std::string bytes = std::exchange(backlog_, {});
    writing_ = true;
    lock.unlock();
    open = open && write_all(fd_, bytes);
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace coord::terminal
