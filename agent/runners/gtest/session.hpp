#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/runners/gtest/command.hpp"
#include "agent/runners/gtest/stream.hpp"
#include "agent/runners/native/test_list.hpp"

namespace coord::runners {

/// One process of a GoogleTest program, which runs the next tests of a list.
class GtestSession {
 public:
  GtestSession(GtestCommand& command, TestList& tests) : command_(command), tests_(tests) {}

  /// As `TestProgram::run_next`.
  std::optional<ExitStatus> run();

 private:
  const GtestCase* case_at(std::size_t position) const;
  const GtestCase* due_test() const;
  bool has_run_its_share() const;
  ChildOptions start_batch();
  void on(const gtest_news::Printed& printed);
  void on(const gtest_news::SuiteBegan& began);
  void on(const gtest_news::TestBegan& began);
  void on(gtest_news::TestFailing failing);
  void on(gtest_news::TestEnded ended);
  void on(const gtest_news::SuiteEnded& ended);
  void on(gtest_news::FailedOutside failed);
  void on(const gtest_news::Finished& finished);
  void resolve(const std::vector<DoubtfulSkip>& doubts);
  bool skips_again(const std::string& name);
  void report_on_file(Result failure);

  GtestCommand& command_;
  TestList& tests_;
  std::size_t batch_end_ = 0;                           ///< The position after its last test.
  std::multimap<std::string, std::size_t> unreported_;  ///< Their positions, by `streamed_name`.
  std::optional<std::string> suite_;
  bool finished_ = false;
  bool saw_failure_ = false;
};

}  // namespace coord::runners
