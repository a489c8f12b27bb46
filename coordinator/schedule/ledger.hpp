#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/schedule/attempt.hpp"
#include "coordinator/schedule/sink.hpp"

namespace coord::schedule {

/// Who is to answer for a failure.
enum class Liable { test, device };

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
  void collect(Attempt& attempt, std::vector<TestCase> cases, std::string digest, Seconds now);
  void test_ended(Attempt& attempt, msg::TestEnded ended, Liable liable, Seconds now);
  void report(Attempt& attempt, msg::Reported reported, Seconds now);

  /// Judges an attempt that is over. Returns what is left of its work.
  std::vector<Piece> close(Attempt& attempt, Closure closure, Liable liable, Seconds now);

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
    Tally file;
    int idle_attempts = 0;
    int uncleared_deaths = 0;  ///< Processes that died outside a test, and that no recheck has cleared.
  };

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
