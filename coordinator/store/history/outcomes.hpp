#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/record/test_past.hpp"

namespace coord::store {

/// A run's start in microseconds of Unix time, by which the history also finds its id and commit. It is 0 for
/// a run from before the history had dates.
using RunTime = std::uint64_t;
RunTime run_time_of(Seconds unix_time);

/// What became of a test in one run.
enum class Verdict { passed, flaky, failed };
std::string_view name_of(Verdict verdict);

/// Runs in a row with the same verdict.
struct Streak {
  Verdict verdict = Verdict::passed;
  int runs = 0;
  RunTime first = 0;
  RunTime last = 0;
  std::map<std::string, int> nodes;  ///< In how many of them a try failed on each.
};
using Streaks = std::vector<Streak>;  ///< The oldest first.

/// The dated outcomes of one test on one architecture. Nearly every test passes in nearly every run, so the
/// passes since its last failure stand apart, and all before them is unpacked only when it is needed.
struct Outcomes {
  static constexpr std::size_t most_streaks = 64;

  int passes = 0;
  RunTime first_pass = 0;
  RunTime last_pass = 0;
  std::string earlier;
  COORD_FIELDS(passes, first_pass, last_pass, earlier)

  static Outcomes of(Streaks streaks);
  Streaks streaks() const;
  /// A test has several rows if a rule has set it apart, or its file has shared a session.
  void merge_into(Streaks& others) const;
  bool empty() const { return passes == 0 && earlier.empty(); }
  /// `nodes` are where it failed. A second verdict for the latest run, after a resume, replaces the first.
  void add(Verdict verdict, RunTime run, const std::set<std::string>& nodes = {});
};

/// The failures that look like chance, since the test was last clean for long.
struct Flakiness {
  int flakes = 0;
  int runs = 0;  ///< From the first of them on.
  RunTime since = 0;
};
Flakiness flakiness_of(const Streaks& streaks);

/// How many passes in a row show that a test which failed as often as this one no longer does.
int passes_to_trust(const Streaks& streaks);

/// `failing_on` are the architectures that `TestPast` calls those on which it fails now.
TestPast past_of(const std::map<std::string, Streaks>& by_architecture,
                 const std::set<std::string>& failing_on, const std::function<PastRun(RunTime)>& find_run);

}  // namespace coord::store
