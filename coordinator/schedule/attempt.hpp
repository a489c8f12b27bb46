#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/model/load.hpp"
#include "common/model/messages.hpp"
#include "coordinator/record/run_record.hpp"
#include "coordinator/schedule/work_item.hpp"

namespace coord::schedule {

namespace phase {

struct Assigned {};
/// Its process has started and named no tests. A command stays here to its end.
struct Starting {
  std::vector<SessionTie> ties;  ///< If it has any, it runs nothing.
};
/// Before, between or after its tests.
struct OutsideTests {};
struct InTest {};

}  // namespace phase

using Phase = std::variant<phase::Assigned, phase::Starting, phase::OutsideTests, phase::InTest>;

/// One of an attempt's GPUs was reset. It stays in the phase that it had then, and says nothing that counts.
struct GpuReset {
  std::string reason;
  bool while_running = false;
  std::optional<Result> failure;  ///< What the running test went on to fail with.
};

enum class AttemptEnd {
  ran,
  interrupted,
  lost,  ///< Its node vanished, and what was running there may be why.
};

/// An attempt had a failure beside neighbours. Neither that nor anything after it counts.
struct CutShort {
  bool earlier_are_too_long = false;  ///< To run them again before the test that failed.
  bool may_divide = false;            ///< Its file is so long that it could have been divided anyway.
};

/// A `Release` that is unanswered.
struct PendingRelease {
  AttemptId taker = 0;
  std::size_t done = 0;  ///< How far the giver was.
};

/// A work item that an agent has been given.
struct Attempt : WorkItem {
  AttemptId id = 0;
  Place place;
  std::size_t needs = 0;  ///< What it holds its place by: see `SchedulerState::needs_at`.
  Phase phase;
  Seconds since{};  ///< When its phase began.
  bool gave_tail = false;
  bool withdrawn = false;  ///< Cancelled.
  bool gpu_retired = false;
  std::optional<GpuReset> reset;

  bool had_neighbours = false;                     ///< On its GPU, at any time so far.
  const GpuUse* use_alone = nullptr;               ///< What history knows of its job without any.
  std::map<TestIndex, std::string> doubted_skips;  ///< With their reasons.
  std::optional<CutShort> cut_short;
  bool lacked_memory = false;  ///< So says a doubted result that `GpuSharing` has yet to hear of.

  std::size_t done = 0;       ///< So many of `tests` have a result.
  double weight_left = 0;     ///< Of the tests without a result, in the units of its job's `Pace`.
  std::size_t torn_down = 0;  ///< So many of `tests` await no teardown.
  bool had_trouble = false;   ///< A test failed or no longer passed, or may have. A lead-in counts too.

  std::vector<TestIndex> failed;
  std::vector<TestIndex> to_retry;
  std::vector<TestIndex> to_repeat;
  std::vector<msg::Reported> reported;  ///< In the journal already, and judged together at its end.
  std::optional<Result> file_skip;      ///< Set if it has reported its whole file as skipped.

  std::optional<AttemptId> leader;  ///< It was sent ahead, and waits for this one's place.
  std::optional<AttemptId> follower;
  int takers = 0;  ///< On their way to share its tests.
  std::optional<PendingRelease> releasing_to;
  bool may_continue = false;  ///< This and the next are as in `msg::Assign`.
  bool with_other_pieces = false;
  bool wants_more = false;
  bool dismissed = false;  ///< It has been told that there are no more tests for it.

  std::vector<Place> peers;                  ///< For a job with `nodes`: its places but the lead's.
  std::set<NodeId> ended_on;                 ///< Those of its nodes that have finished it, or left.
  AttemptEnd end = AttemptEnd::interrupted;  ///< By what those have said, as is `usage`.
  Usage usage;

  const Place* place_on(NodeId node) const;
  bool is_open_on(NodeId node) const { return place_on(node) != nullptr && !ended_on.contains(node); }
  /// On any of its nodes.
  bool uses(Resource resource) const;

  bool started() const { return !std::holds_alternative<phase::Assigned>(phase); }
  bool in_test() const { return std::holds_alternative<phase::InTest>(phase); }
  bool collected() const { return in_test() || std::holds_alternative<phase::OutsideTests>(phase); }
  bool has_begun() const { return in_test() || done > 0; }
  bool has_rest() const { return done < tests.size(); }
  std::uint32_t await_teardown() const { return static_cast<std::uint32_t>(done - torn_down); }
  /// Goes on to the next test.
  void count_result(std::size_t await_teardown) {
    ++done;
    torn_down = done - std::min(done, await_teardown);
  }
  bool is_new_taker() const { return purpose == Purpose::steal && tests.empty(); }
  /// Whether any of its job's tests that are yet to run could be its own. Those of a rerun could not.
  bool shares_job() const {
    const bool is_rerun =
        purpose == Purpose::retry || purpose == Purpose::repeat || purpose == Purpose::behind;
    return is<role::RunTests>() && !is_rerun && !withdrawn && !dismissed && !alone && !unshared &&
           lead_in.empty() && avoid.empty();
  }
};

using Attempts = std::map<AttemptId, Attempt>;

std::vector<TestIndex> tests_run_by(const Attempt& attempt);
event::AttemptStarted start_of(const Attempt& attempt, Seconds now);
/// What the journal must know of an attempt, so that another coordinator can read its results.
event::AttemptAssigned assignment_of(const Attempt& attempt);
/// The attempt as it was when the journal ended.
Attempt restore_attempt(const RunRecord& run, AttemptId id);

}  // namespace coord::schedule
