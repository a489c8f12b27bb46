#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/runners/gtest_cases.hpp"
#include "common/base/child.hpp"

namespace coord::runners {

/// How a GoogleTest program is started, such that it names each test once and in its listed order.
class GtestCommand {
 public:
  GtestCommand(Strings command, const Strings& args);

  bool runs_disabled_tests() const;
  ChildOptions listing() const;
  /// Writes the filter to `flag_file`, since it can be longer than an argument may be.
  ChildOptions running(const std::vector<const GtestCase*>& tests, const fs::path& flag_file) const;

 private:
  ChildOptions with(const Strings& flags) const;

  Strings words_;
};

/// A program that cannot get ahead of its reader: while one write is unread, its next one blocks.
///
/// GoogleTest flushes before and after each test. So a reader that sees a test's last line can still end the
/// program before the next test starts.
class PacedProgram {
 public:
  explicit PacedProgram(ChildOptions options);

  /// Lets it go on, and waits for its next write to standard output or error. Nothing once it has exited.
  std::optional<std::string> next_output();
  ExitStatus wait() { return *child_->wait(); }

 private:
  bool await_output();

  Fd output_;
  Pipe copy_;
  std::string held_;            ///< The write that is still in the pipe.
  std::optional<Child> child_;  ///< Last, so that it is killed before its pipe closes.
};

}  // namespace coord::runners
