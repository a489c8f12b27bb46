#pragma once

#include <optional>
#include <string>

#include "common/base/child.hpp"

namespace coord::devices {

/// This program, started again in some role, to do what must not happen in the agent itself. The two exchange
/// lines. It is killed when this object or the thread that made it ends.
class HelperProcess {
 public:
  /// Throws an `Error`.
  HelperProcess(const char* role, const Environment& env);

  void send(std::string_view bytes) const;
  /// The next line. Nothing if the process has ended, `deadline` has come or `stop_fd` is readable.
  std::optional<std::string> receive(Seconds deadline, int stop_fd = -1);
  /// Whether `receive` has met the end.
  bool has_ended() const { return has_ended_; }
  void close_input() const;
  /// Closes its input, and waits a moment for its end. Otherwise it is killed.
  std::optional<ExitStatus> finish();

 private:
  Fd socket_;
  std::optional<Child> child_;
  std::string unread_;
  bool has_ended_ = false;
};

/// The helper's end of the exchange.
inline constexpr int helper_fd = 3;

/// A helper calls this first.
void become_helper();

}  // namespace coord::devices
