#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "common/wire/frame.hpp"

namespace coord::wire {

/// One end of a stream that delivers each message once and in order, over frames that may be lost, doubled
/// or late. Every frame says how far its sender has got, so a heartbeat exposes a gap and nothing is resent
/// on a guess. It does no I/O and reads no clock.
class Session {
 public:
  Session(Seconds patience, Seconds now) : patience_(patience), heard_at_(now) {}

  /// Throws an `Error` for a message over the limit.
  static void check_size(const std::string& message);
  /// Checks the size too.
  void queue(std::string message);

  /// The messages that are new. Throws an `Error` if the frame acknowledges what was never sent.
  Strings receive(Frame frame, Seconds now);

  /// The next frame that is due, if any. It acknowledges all that `receive` has returned.
  std::optional<Frame> next_frame(Seconds now);

  /// Sends all that is unacknowledged again.
  void rewind();

  /// Whether the other end has been silent too long. Call it often: a long gap between two calls is a stall
  /// of this end, or of the machine that runs both, and counts for half of the patience at most.
  bool expired(Seconds now);

  Seconds patience() const { return patience_; }
  void set_patience(Seconds patience) { patience_ = patience; }
  Seconds heartbeat_due() const { return spoke_at_ + heartbeat_interval(); }
  Seconds expires_at() const { return heard_at_ + patience_; }
  /// The number of the first of `unacknowledged`.
  std::uint64_t acknowledged() const { return acknowledged_; }
  const std::deque<std::string>& unacknowledged() const { return outbox_; }
  std::size_t backlog() const { return backlog_bytes_; }

 private:
  Seconds heartbeat_interval() const;
  void acknowledge(std::uint64_t count);

  Seconds patience_;
  Seconds heard_at_;
  Seconds checked_at_ = -never;
  Seconds spoke_at_ = -never;
  Seconds rewound_at_ = -never;

  std::deque<std::string> outbox_;  ///< From message number `acknowledged_` on.
  std::uint64_t acknowledged_ = 0;
  std::uint64_t sent_ = 0;
  std::size_t backlog_bytes_ = 0;
  std::size_t flying_bytes_ = 0;

  std::uint64_t received_ = 0;
  bool owes_answer_ = false;
  bool saw_gap_ = false;
};

}  // namespace coord::wire
