#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include <poll.h>

#include "agent/runners/gtest/stream.hpp"
#include "agent/runners/worker_protocol.hpp"
#include "common/base/child.hpp"

namespace coord::runners {

/// The port on loopback that a program streams its events to.
class GtestPort {
 public:
  GtestPort();

  std::string flag() const;
  void add_watches(std::vector<pollfd>& watched) const;
  /// Adds the lines that have come. Death tests connect too, so only the first to start its tests is heard.
  void receive(Strings& lines);
  /// In place of `receive`: how many processes have connected.
  std::size_t count_connections();

 private:
  struct Connection {
    Fd socket;
    LineBuffer lines;
    bool heard = false;
  };

  Fd listener_;
  std::list<Connection> connections_;
  bool has_speaker_ = false;
};

/// One process of a GoogleTest program. What it prints is copied to this process's standard output.
///
/// While one of its writes is unread, the next one blocks. That puts output and events in order. And since
/// the default printer writes before and after each test, the process can be ended between two.
class GtestProgram {
 public:
  explicit GtestProgram(ChildOptions options);

  /// Lets it go on until there is news. Nothing once it has exited.
  std::optional<GtestNews> next();
  ExitStatus wait() { return *child_->wait(); }
  void kill() { child_.reset(); }
  const std::vector<DoubtfulSkip>& doubts() const { return stream_.doubts(); }

 private:
  bool gather();
  std::string peek_output();
  void await_activity();

  GtestPort port_;
  GtestStream stream_;
  Fd output_;
  Pipe copy_;
  std::string held_;            ///< The write that is still in the pipe.
  std::optional<Child> child_;  ///< Last, so that it is killed before its pipe closes.
};

}  // namespace coord::runners
