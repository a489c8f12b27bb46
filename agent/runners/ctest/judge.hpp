#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/runners/command_runner.hpp"

namespace coord::runners {

/// The result of a test that CTest would not start in the folder `cwd`. `root` is the suite's.
std::optional<Result> unstarted_ctest_result(const CtestTest& test, const fs::path& root,
                                             const fs::path& cwd);

/// Gives one run of a test the verdict that CTest would.
class CtestJudge {
 public:
  CtestJudge(const CtestTest& test, Seconds timeout) : test_(test), timeout_(timeout) {}

  /// Takes all that the test prints. Returns the time that it has from now on, if that has changed.
  std::optional<Seconds> on_output(std::string_view bytes);
  Result verdict(const CommandEnd& end);

 private:
  void end_line();
  std::optional<std::string> first_found(const Strings& expressions) const;
  std::optional<std::string> failure_of(ExitStatus status) const;

  const CtestTest& test_;
  Seconds timeout_;
  std::string output_;  ///< Kept only if an expression asks about it.
  bool timeout_changed_ = false;
  bool too_long_ = false;
};

}  // namespace coord::runners
