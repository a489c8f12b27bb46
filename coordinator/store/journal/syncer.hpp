#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace coord::store {

/// Syncs a file once a second, from a thread of its own, since a sync can take seconds on a busy disk.
/// A run that is shorter than that never pays for one.
class Syncer {
 public:
  explicit Syncer(int fd);
  Syncer(const Syncer&) = delete;
  Syncer& operator=(const Syncer&) = delete;
  ~Syncer();

  void mark_written() { written_ = true; }
  /// The `errno` of a sync that failed since the last call, or 0. NFS reports a full disk only then.
  int take_error() { return error_.exchange(0); }

 private:
  void sync_until_stopped(int fd);

  std::atomic<bool> written_ = false;
  std::atomic<int> error_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace coord::store
