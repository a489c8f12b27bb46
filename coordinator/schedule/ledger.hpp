#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/schedule/attempt.hpp"
#include "coordinator/schedule/rerun_rules.hpp"
#include "coordinator/schedule/sink.hpp"

namespace coord::schedule {

enum class Closure {
  ran,
  interrupted,
  lost,  ///< Its node vanished, and what was running there may be why.
};

/// Turns what attempts say into events, and what `RerunRules` decides into pieces. It sees to it that every
/// test gets one outcome. Whatever a verdict depends on is in the record, so a new one can take over at any
/// point of the journal.
class Ledger {
 public:
  Ledger(const RunRecord& run, Sink& sink, int repeat);

  /// What the job still needs, judged from the record alone.
  std::vector<Piece> open_pieces(JobId job);
  /// Gives a restored attempt the reports that it had made.
  void restore_reports(Attempt& attempt, Seconds now);

  /// Takes an attempt's collection as its job's, and as its own list.
  void collect(Attempt& attempt, msg::Collected collected, Seconds now);
  void test_ended(Attempt& attempt, msg::TestEnded ended, EarlierTests earlier, Seconds now);
  void report(Attempt& attempt, msg::Reported reported, Seconds now);

  /// Judges an attempt that is over. Returns what is left of its work.
  std::vector<Piece> close(Attempt& attempt, Closure closure, Seconds now);

  /// What had to wait until nothing else of the job is queued or running.
  std::vector<Piece> last_pieces(JobId job);

  /// Takes back a failure that a sick GPU caused. Returns a piece unless the test runs again anyway.
  std::optional<Piece> excuse(TestRef victim);
  /// The piece that runs this one case again.
  Piece rerun(TestRef test) const;
  /// Strikes out all that the job has done.
  void restart(JobId job);

  /// Gives this result to all of the piece that has no outcome.
  void abandon(const Piece& piece, const Result& result, Seconds now);

 private:
  struct Account {
    std::unordered_map<std::string, TestIndex> unlisted;  ///< The cases outside the collection, by id.
    std::set<TestIndex> doubted;                          ///< Failures that may come of the file's division.
    std::set<TestIndex> tied_retries;  ///< They wait to see which later tests get skipped for them.
  };

  // What is left to run, in ledger_pieces.cpp.

  /// A process of its own for each test, at once or from `last_pieces`.
  void add_retries(std::vector<Piece>& pieces, JobId job, const std::vector<TestIndex>& tests,
                   const Spots& avoid);
  Piece retry_of(TestRef test, Spots avoid) const;
  /// Makes a piece go on where a process was cut off through no fault of its tests.
  Piece continued(Piece rest) const;
  /// Runs the tests of one of the job's `open_exits` again, to see how their process ends.
  Piece exit_check(JobId job, AttemptId of) const;
  Piece run_behind(JobId job);
  void add_pieces(std::vector<Piece>& pieces, Piece piece) const;

  // Results, in ledger.cpp.

  void check_test(Attempt& attempt, TestIndex test, Result result, Seconds now);
  void take_report(Attempt& attempt, msg::Reported reported, Seconds now);
  TestIndex unlisted_case(JobId job, TestCase test);
  void record_collection_results(Attempt& attempt, Seconds now);
  /// Returns whether any case is to run again.
  bool record_reported(Attempt& attempt, Next next, Seconds now);

  // The ends of attempts, in ledger_close.cpp.

  std::vector<Piece> close_ran(Attempt& attempt, Seconds now);
  std::vector<Piece> close_check(Attempt& attempt, Seconds now);
  std::vector<Piece> close_without_progress(Attempt& attempt, Next after_error, Seconds now);
  std::vector<Piece> close_unfinished(Attempt& attempt, Seconds now);
  std::vector<Piece> close_lost(Attempt& attempt, Seconds now);
  std::vector<Piece> close_reset(Attempt& attempt, Seconds now);
  /// Gives the subject a red outcome, and returns what is left of the attempt after that.
  std::vector<Piece> blame(Attempt& attempt, const Subject& subject, Result result, Seconds now);
  void clear_file_error(const Attempt& recheck, Seconds now);
  bool ran_all_it_was_to(const Attempt& attempt) const;

  const RunRecord& run_;
  Sink& sink_;
  RerunRules rules_;
  std::vector<Account> accounts_;
};

}  // namespace coord::schedule
