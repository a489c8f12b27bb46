#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/runners/catch2/command.hpp"
#include "agent/runners/catch2/report.hpp"
#include "agent/runners/native/test_list.hpp"

namespace coord::runners {

/// One process of a Catch2 program, which runs the next tests of a list. What it prints is copied to this
/// process's standard output.
class Catch2Session {
 public:
  /// `cases` are all that the program has listed.
  Catch2Session(const Catch2Command& command, const std::vector<Catch2Case>& cases, TestList& tests);

  /// As `TestProgram::run_next`.
  std::optional<ExitStatus> run();

 private:
  bool read();
  void on(const catch2_news::TestBegan& began);
  void on(catch2_news::TestEnded ended);
  void on(const catch2_news::Finished& finished);
  std::optional<ExitStatus> on_exit(ExitStatus status);
  bool is_over() const { return finished_ && unreported_.empty(); }
  bool explains(ExitStatus status) const;

  TestList& tests_;
  std::multimap<Catch2Case, std::size_t> unreported_;  ///< Their positions.
  std::set<std::string> asked_names_;                  ///< Their keys, in lower case.
  Catch2Report report_;
  Fd report_pipe_;
  Pipe output_pipe_;
  std::string output_;  ///< Since the last test ended.
  Catch2Case running_;
  bool finished_ = false;
  bool saw_failure_ = false;
  bool only_skips_ = true;
  std::optional<Child> child_;  ///< Last, so that it is killed before its pipes close.
};

}  // namespace coord::runners
