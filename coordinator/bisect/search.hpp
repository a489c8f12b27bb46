#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "common/base/text.hpp"

/// Finds out why a test failed, by running it after some of the tests that its process ran before it.
namespace coord::bisect {

/// Places among the earlier tests, ascending.
using Tests = std::vector<std::size_t>;

enum class Seen { nothing, passed, failed };

/// One new process, which runs `earlier` and then the test.
struct Trial {
  Tests earlier;
  Strings places;             ///< Where it may run, as in "node-1, GPU 2". None means anywhere.
  std::string place;          ///< Where it ran.
  Seen seen = Seen::nothing;  ///< That stays if the test was skipped or not reached, or the trial not needed.
  bool is_whole = true;       ///< False if it had to do without some of `earlier`, which ended its process.
};

struct Round {
  std::string purpose;  ///< For the user.
  std::vector<Trial> trials;
  bool ends_at_a_failure = false;
};

class TrialRunner {
 public:
  virtual ~TrialRunner() = default;

  /// The place of each slot. That in which the test failed in its run comes first.
  virtual Strings slots() = 0;
  /// Returns when the round is over.
  virtual void run(Round& round) = 0;
};

struct Score {
  int tries = 0;
  int failures = 0;
};

enum class Cause {
  earlier_tests,       ///< All of `Finding::earlier` together.
  many_earlier_tests,  ///< More of them than are worth singling out.
  itself,
  chance,
  not_seen,     ///< It never failed.
  not_run,      ///< It neither passed nor failed.
  not_reached,  ///< It never failed, but neither did it pass after all of `Finding::earlier`.
};

struct Finding {
  Cause cause = Cause::not_seen;
  Tests earlier;    ///< For `Cause::chance`, the fewest after which it failed, unless it failed alone.
  Strings only_on;  ///< Set if the failure was seen in these places and never in others.
  Score alone;
  Score after_earlier;                    ///< After just those.
  std::map<std::string, Score> by_place;  ///< Of the trials that `only_on` or the failures alone rest on.
  int rounds = 0;
};

Finding search(std::size_t earlier_tests, TrialRunner& runner);

}  // namespace coord::bisect
