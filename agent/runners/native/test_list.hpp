#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "agent/runners/native/test_program.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::runners {

/// A place on a worker's list: a test to run, or a result that is known without running one.
struct ListEntry {
  std::optional<std::size_t> test;  ///< Its place in the program's listing.
  Result settled;
};

/// Works through a list of a program's tests, and tells the agent of each in turn. It takes one process,
/// unless the list departs from the program's own order.
class TestList {
 public:
  using Send = std::function<void(const WorkerEvent&)>;

  TestList(const WorkerRequest& request, TestProgram& program, std::vector<ListEntry> entries, Send send);

  /// Returns the status that the worker must end with. After a crash, `SessionEnded` has not been sent.
  ExitStatus run();

  // The rest is for `TestProgram::run_next`.

  bool goes_on() const { return position_ < claimed_ && !poisoned_; }
  std::size_t position() const { return position_; }
  /// Nothing once it has its result.
  std::optional<std::size_t> test_at(std::size_t position) const { return entries_[position].test; }
  /// The positions of the next tests, for as long as they are in the program's order.
  std::vector<std::size_t> next_batch() const;

  /// Starts the clock of the test that is due, unless it runs already.
  void begin();
  /// Before the running test's tear-down, in which a rank may wait for the others for ever.
  void note_failure(Result failure) {
    if (request_.rank) send_(event::Failing{std::move(failure)});
  }
  /// A result that is not due yet waits for its turn.
  void settle(std::size_t position, Result result);
  /// The tear-down of the tests so far has run.
  void note_suite_end() { suite_start_ = position_; }
  /// The agent cuts elsewhere, but a list also ends early if it finds no token while the agent counts them.
  bool may_stop_in_suite() { return poisoned_ || request_.force_split || !tears_down_suites(); }
  /// Only the first of a process is reported.
  void report_on_file(Result failure);
  /// To be said before the program exits, so that a hang there is told from one in a test.
  void end_session();
  /// Whether a result that this process has given may turn out wrong at its end.
  void set_in_doubt(bool in_doubt) { in_doubt_ = in_doubt; }

  /// What the running test has printed is kept for the agent, in case that test never ends.
  void add_output(std::string_view bytes);
  void clear_output();
  /// A launcher lets each rank start one program only. What is left then runs in a new group.
  bool may_start_again() const { return !request_.rank; }

 private:
  bool end_counts();
  bool tears_down_suites();
  bool retry_needs_earlier_tests();
  std::uint32_t await_teardown();
  void end(Result result);
  void pass_settled();

  const WorkerRequest& request_;
  TestProgram& program_;
  std::vector<ListEntry> entries_;
  Send send_;

  std::size_t position_ = 0;
  std::size_t claimed_ = 0;  ///< So many entries can no longer be released.
  std::size_t process_start_ = 0;
  std::size_t suite_start_ = 0;
  std::optional<Seconds> began_at_;
  bool poisoned_ = false;
  bool ended_ = false;
  bool in_doubt_ = false;
  bool reported_on_file_ = false;
  std::optional<bool> has_end_check_;
  std::optional<bool> tears_down_suites_;
  Fd output_file_;
};

/// A test's failure, for where that test cannot take it.
Result blamed_on_file(const std::string& test, Result failure);

}  // namespace coord::runners
