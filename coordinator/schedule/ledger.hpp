#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/schedule/attempt.hpp"
#include "coordinator/schedule/sink.hpp"

namespace coord::schedule {

/// Who is to answer for a failure.
enum class Liable { test, device };

/// Whether the file's earlier tests are quick enough to run again, should a failure be for want of them.
enum class EarlierTests { affordable, too_long };

enum class Closure {
  ran,
  interrupted,
  lost,  ///< Its node vanished, and what was running there may be why.
};

/// Turns what attempts say into outcomes, and says what has to run again. It sees to it that every test gets
/// one outcome, and that every job comes to an end.
class Ledger {
 public:
  Ledger(const RunRecord& run, Sink& sink, int repeat);

  /// What the job still needs, judged from the record alone.
  std::vector<Piece> open_pieces(JobId job);

  /// Takes an attempt's collection as its job's, and as its own list.
  void collect(Attempt& attempt, msg::Collected collected, Seconds now);
  void test_ended(Attempt& attempt, msg::TestEnded ended, Liable liable, EarlierTests earlier, Seconds now);
  void report(Attempt& attempt, msg::Reported reported, Seconds now);

  /// Judges an attempt that is over. Returns what is left of its work.
  std::vector<Piece> close(Attempt& attempt, Closure closure, Liable liable, Seconds now);

  /// What had to wait until nothing else of the job is queued or running.
  std::vector<Piece> last_pieces(JobId job);

  /// Takes back a failure that a sick GPU caused. Returns a piece unless the test runs again anyway.
  std::optional<Piece> excuse(TestRef victim);
  /// The piece that runs this one case again.
  Piece rerun(TestRef test) const;

  /// Gives this result to all of the piece that has no outcome.
  void abandon(const Piece& piece, const Result& result, Seconds now);

 private:
  struct Tally {
    int failures = 0;
    int passes = 0;
    int nodes_lost = 0;  ///< In a row.
  };
  struct Account {
    std::map<TestIndex, Tally> tests;
    std::unordered_map<std::string, TestIndex> unlisted;  ///< The cases outside the collection, by id.
    std::set<TestIndex> doubted;                          ///< Failures that may come of the file's division.
    std::set<TestIndex> tied_retries;     ///< They wait to see which later tests get skipped for them.
    std::vector<msg::Reported> at_start;  ///< The errors of a process that was started again.
    Tally file;
    int idle_attempts = 0;
    int uncleared_deaths = 0;  ///< Processes that died outside a test, and that no recheck has cleared.
  };

  /// Whether the test runs again.
  bool judge_failure(Attempt& attempt, TestIndex test, Result& result, Liable liable, EarlierTests earlier);
  /// A process of its own for each test, at once or from `last_pieces`.
  void add_retries(std::vector<Piece>& pieces, JobId job, const std::vector<TestIndex>& tests,
                   const Spots& avoid);
  Piece retry_of(TestRef test, Spots avoid) const;
  /// Makes a piece go on where a process was cut off through no fault of its tests.
  Piece continued(Piece rest) const;
  std::vector<Piece> unseen_exits(JobId job) const;
  TestIndex unlisted_case(JobId job, TestCase test);
  void record_collection_results(Attempt& attempt, Seconds now);
  /// Whether any case is to run again.
  bool record_reported(Attempt& attempt, bool may_retry, bool may_repeat, Seconds now);
  void blame_for_loss(Attempt& attempt, Seconds now);
  std::vector<Piece> close_unfinished(Attempt& attempt, Seconds now);
  std::vector<Piece> close_ran(Attempt& attempt, Liable liable, Seconds now);
  /// For a recheck that has run to a clean end.
  void clear_file_error(const Attempt& recheck, Seconds now);
  std::vector<Piece> close_without_progress(Attempt& attempt, bool may_retry, Seconds now);
  void add_pieces(std::vector<Piece>& pieces, Piece piece) const;

  const RunRecord& run_;
  Sink& sink_;
  int repeat_;
  std::vector<Account> accounts_;
};

}  // namespace coord::schedule
