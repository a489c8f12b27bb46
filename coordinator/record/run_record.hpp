#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "coordinator/record/events.hpp"

namespace coord {

/// Begins the reason of a file that is skipped because its `when` holds on no agent.
inline constexpr std::string_view no_agent_has = "no agent has ";

struct Try {
  std::optional<AttemptId> attempt;
  Seconds ended_at{};
  Result result;
  std::optional<std::uint32_t> quarantine;  ///< As in `event::TestEnded`.
};

struct CaseRecord {
  TestCase test;
  std::vector<Try> tries;
  bool settled = false;  ///< Always true once the run has ended.
  bool awaits_earlier_tests = false;
  int excused = 0;  ///< Its red tries that a sick GPU answers for.

  /// For a settled case.
  const Result& result() const { return tries.back().result; }
  bool red() const { return settled && is_red(result().outcome); }
  /// It is `red()`, but does not fail the run. `RunRecord::quarantine_of` has the reason.
  bool quarantined() const { return red() && tries.back().quarantine; }
  bool last_failed() const { return !tries.empty() && is_red(result().outcome); }
  /// Passed in the end, after a red try.
  bool flaky() const;
};

struct JobRecord {
  std::vector<CaseRecord> cases;
  std::optional<std::string> digest;  ///< Set once it is collected.
  TestIndex collected_from = 0;       ///< The collection's place among `cases`.
  TestIndex collected_count = 0;
  std::vector<std::vector<TestIndex>> ties;
  std::optional<PieceView> piece_view;
  bool order_matters = false;  ///< A test has failed without the earlier ones, and not behind them.
  std::vector<AttemptId> attempts;
  Strings warnings;
  Seconds estimate{};
  std::map<AttemptId, event::ExitJudged> open_exits;  ///< Those that are not known to be clean.
  std::optional<event::Reported> start_error;         ///< Of a process that is to be started again.
  bool ended = false;
  std::map<TestIndex, TestPast> pasts;  ///< Of its tests with a failed try, if there was a history.

  bool is_collected(TestIndex test) const {
    return test >= collected_from && test - collected_from < collected_count;
  }
};

/// An attempt that was assigned, and whose end is not judged yet.
struct OpenAttempt {
  event::AttemptAssigned assigned;
  std::deque<event::Reported> reports;  ///< Those that are not judged.
  std::size_t reports_heard = 0;
};

struct AttemptRecord {
  event::AttemptStarted started;
  std::optional<event::AttemptEnded> ended;
  std::optional<event::TestBegan> current;  ///< The running test.
  std::vector<TestIndex> tests;             ///< Those that it ran, in order.
  std::vector<TestIndex> lead_in;           ///< Those that it was to run only for the sake of later ones.
  std::uint32_t await_teardown = 0;         ///< After the last of `tests`.
};

struct NodeRecord {
  event::NodeJoined joined;
  std::optional<Seconds> left_at;

  const std::string& name() const { return joined.offer.name; }
};

struct Counts {
  std::size_t cases = 0;  ///< Known so far.
  std::size_t settled = 0;
  std::size_t flaky = 0;
  std::size_t not_run = 0;      ///< Among the errors.
  std::size_t quarantined = 0;  ///< Failures that are in no count of `by_outcome`.
  std::size_t jobs_ended = 0;
  std::array<std::size_t, static_cast<std::size_t>(last_of(Outcome{})) + 1> by_outcome{};

  std::size_t of(Outcome outcome) const { return by_outcome.at(static_cast<std::size_t>(outcome)); }
  std::size_t red() const { return of(Outcome::failed) + of(Outcome::error); }
};

/// All that a run's events have said so far.
struct RunRecord {
  event::RunStarted started;
  std::optional<Baseline> baseline;
  bool planned = false;
  Seconds planned_at{};
  Plan plan;
  std::vector<JobRecord> jobs;  ///< By `JobId`, as is `plan.jobs`.
  std::map<NodeId, NodeRecord> nodes;
  std::map<AttemptId, AttemptRecord> attempts;
  std::map<AttemptId, OpenAttempt> open_attempts;
  AttemptId next_attempt = 0;  ///< Above all that were assigned, started or not.
  Strings warnings;            ///< Those about no job.
  Strings caveats;
  std::vector<event::Fault> faults;
  std::optional<event::RunEnded> ended;
  Seconds latest{};  ///< The time of the last event.
  Counts counts;

  /// Throws an `Error` for an event that names an unknown job, test, node or attempt. `RunEnded` settles
  /// whatever is still open, so a report can be made at any point by applying one.
  void apply(Event event);

  /// For a run that has ended.
  ExitCode exit_code() const;

  const NodeRecord& node_of(AttemptId attempt) const { return nodes.at(attempts.at(attempt).started.node); }
  /// For a case that is `quarantined()`: the entry, with its reason and origin.
  const Skip& quarantine_of(const CaseRecord& test) const {
    return plan.skips.at(*test.tries.back().quarantine);
  }
  /// "node-3, GPU 2".
  std::string place_of(AttemptId attempt) const;
  /// The attempt's log, from the output folder. The file exists only if the attempt printed something.
  std::string log_of(AttemptId attempt) const;
};

}  // namespace coord
