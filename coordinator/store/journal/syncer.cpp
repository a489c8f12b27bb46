#include "coordinator/store/journal/syncer.hpp"

#include <cerrno>
#include <csignal>

#include <unistd.h>

namespace coord::store {

Syncer::Syncer(int fd) {
  // The thread inherits the mask, and must never take a signal that the main loop waits for.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  thread_ = std::thread(&Syncer::sync_until_stopped, this, fd);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

Syncer::~Syncer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Syncer::sync_until_stopped(int fd) {
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, std::chrono::seconds(1), [this] { return stopping_; })) {
    // EINVAL: this file system cannot sync at all.
    if (written_.exchange(false) && ::fdatasync(fd) != 0 && errno != EINVAL) error_ = errno;
  }
}

}  // namespace coord::store
