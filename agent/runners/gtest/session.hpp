#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/runners/gtest/command.hpp"
#include "agent/runners/gtest/stream.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::runners {

/// A place on a worker's list: a test to run, or a result that is known without running one.
struct GtestEntry {
  const GtestCase* test = nullptr;  ///< Into the program's listing, so that addresses are in its order.
  Result settled;
};

/// Works through a list of tests, in one process unless the list departs from the program's own order.
class GtestSession {
 public:
  using Send = std::function<void(const WorkerEvent&)>;

  GtestSession(const WorkerRequest& request, GtestCommand& command, std::vector<GtestEntry> entries,
               Send send);

  /// Returns the status that the worker must end with. After a crash, `SessionEnded` has not been sent.
  ExitStatus run();

 private:
  bool goes_on() const { return position_ < claimed_ && !poisoned_; }
  const GtestCase* due_test() const;
  bool has_run_its_share() const;
  std::optional<ExitStatus> run_program();
  ChildOptions start_batch();
  void on(const gtest_news::Printed& printed);
  void on(const gtest_news::SuiteBegan& began);
  void on(const gtest_news::TestBegan& began);
  void on(gtest_news::TestEnded ended);
  void on(const gtest_news::SuiteEnded& ended);
  void on(gtest_news::FailedOutside failed);
  void on(const gtest_news::Finished& finished);
  void resolve(const std::vector<DoubtfulSkip>& doubts);
  bool skips_again(const std::string& name);
  void report_on_file(Result failure);
  void begin();
  bool retry_needs_earlier_tests();
  void end(Result result);
  void pass_settled();
  void end_session();

  const WorkerRequest& request_;
  GtestCommand& command_;
  std::vector<GtestEntry> entries_;
  Send send_;

  std::size_t position_ = 0;
  std::size_t claimed_ = 0;  ///< So many entries can no longer be released.
  std::optional<Seconds> began_at_;
  bool poisoned_ = false;
  bool ended_ = false;
  std::optional<bool> has_end_check_;
  Fd output_file_;

  /// Of one process.
  struct Progress {
    std::size_t batch_end = 0;                           ///< The entry after its last test.
    std::multimap<std::string, std::size_t> unreported;  ///< Their positions, by `streamed_name`.
    std::optional<std::string> suite;
    bool in_doubt = false;  ///< Whether a test that was given as skipped may have failed.
    bool finished = false;
    bool saw_failure = false;
    bool reported_on_file = false;
  } progress_;
};

}  // namespace coord::runners
