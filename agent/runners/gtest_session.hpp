#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/runners/gtest_program.hpp"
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

  GtestSession(const WorkerRequest& request, const GtestCommand& command, std::vector<GtestEntry> entries,
               Send send);

  /// Returns the status that the worker must end with. After a crash, `SessionEnded` has not been sent.
  ExitStatus run();

 private:
  bool goes_on() const { return position_ < claimed_ && !poisoned_; }
  std::optional<ExitStatus> run_program();
  std::vector<const GtestCase*> next_batch();
  void on_line(std::string_view line);
  void on_summary();
  void report_outside_failure();
  void begin();
  void end(Result result);
  void pass_settled();
  void end_session();

  const WorkerRequest& request_;
  const GtestCommand& command_;
  std::vector<GtestEntry> entries_;
  Send send_;

  std::size_t position_ = 0;
  std::size_t claimed_ = 0;    ///< So many entries can no longer be released.
  std::size_t batch_end_ = 0;  ///< The entry after the running program's last test.
  std::optional<Seconds> began_at_;
  bool poisoned_ = false;
  bool ended_ = false;
  Fd output_file_;

  /// Of one process.
  struct Progress {
    bool in_test = false;
    bool summed_up = false;
    bool saw_failure = false;
    bool failed_outside = false;  ///< In a set-up or tear-down.
    bool reported_outside = false;
    std::string test_output;
    std::string other_output;
  } progress_;
};

}  // namespace coord::runners
