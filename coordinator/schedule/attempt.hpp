#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/model/messages.hpp"
#include "coordinator/schedule/piece.hpp"

namespace coord::schedule {

/// A piece that an agent has been given.
struct Attempt : Piece {
  AttemptId id = 0;
  Place place;
  Seconds since{};  ///< When it was assigned; then when it started; then when its latest test began or ended.
  bool started = false;
  bool collected = false;
  bool gave_tail = false;
  bool given_up = false;   ///< What is left of it has been given an outcome.
  bool withdrawn = false;  ///< Cancelled or recalled.

  std::size_t done = 0;  ///< So many of `tests` have a result.
  bool in_test = false;
  double weight_left = 0;  ///< Of the tests without a result, in the units of its job's `Pace`.

  std::vector<TestIndex> failed;
  std::vector<TestIndex> to_retry;
  std::vector<TestIndex> to_repeat;
  std::vector<msg::Reported> reported;  ///< Judged together, at its end.
  std::vector<SessionTie> ties;         ///< If it has any, it runs nothing.
  std::optional<Result> file_skip;      ///< Set if it has reported its whole file as skipped.

  std::optional<AttemptId> leader;  ///< It was sent ahead, and waits for this one's place.
  std::optional<AttemptId> follower;
  int takers = 0;                         ///< On their way to share its tests.
  std::optional<AttemptId> releasing_to;  ///< Set while a `Release` is unanswered.

  bool has_begun() const { return in_test || done > 0; }
};

using Attempts = std::map<AttemptId, Attempt>;

}  // namespace coord::schedule
