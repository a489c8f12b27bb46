#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "common/base/fd.hpp"
#include "common/model/messages.hpp"

/// How messages pass between the thread that owns the link and those that do the work.
namespace coord::jobs {

/// Wakes a thread that polls `fd`.
class Wakeup {
 public:
  Wakeup();

  int fd() const { return fd_.get(); }
  void ring() const;
  void silence() const;

 private:
  Fd fd_;
};

/// What waits to be sent to the coordinator. It is bounded, so a slow link slows the workers down.
class Outbox {
 public:
  static constexpr std::size_t capacity_bytes = std::size_t{4} << 20U;

  /// Waits while it is full. Returns how long that was.
  Seconds send(msg::ToCoordinator message);

  /// Readable while there is something to `take`.
  int fd() const { return wakeup_.fd(); }
  void wake_reader() const { wakeup_.ring(); }
  std::vector<msg::ToCoordinator> take();
  /// Lets workers that are being stopped say all that they have, though nobody takes it yet.
  void lift_bound();
  /// Drops all that is sent from now on.
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::vector<msg::ToCoordinator> messages_;
  std::size_t bytes_ = 0;
  bool bounded_ = true;
  bool closed_ = false;
  Wakeup wakeup_;
};

/// The attempt that a `Select`, `Release`, `Recall`, `Cancel` or `Relay` is a note about.
std::optional<AttemptId> subject_of_note(const msg::ToAgent& message);

/// One thread's queue of work, and the notes about the attempt that it is running.
class Inbox {
 public:
  /// A note about an attempt that is still queued is settled here, and its answer returned. A `Relay` waits.
  std::optional<msg::ToCoordinator> post(msg::ToAgent message);
  /// Drops the queue, and asks the thread to stop.
  void close();

  /// Waits for work. Nothing once it is closed.
  std::optional<msg::ToAgent> next();
  /// Readable when there are notes, or when it has just been closed.
  int fd() const { return wakeup_.fd(); }
  /// Notes about any other attempt are stale, and are dropped.
  std::vector<msg::ToAgent> take_notes(std::optional<AttemptId> attempt);
  bool closed() const;

 private:
  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<msg::ToAgent> work_;
  std::vector<msg::ToAgent> notes_;
  bool closed_ = false;
  Wakeup wakeup_;
};

}  // namespace coord::jobs
