#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/environment.hpp"
#include "common/base/time.hpp"
#include "common/model/condition.hpp"
#include "common/model/ctest_test.hpp"
#include "common/model/piece.hpp"

namespace coord {

enum class Runner { pytest, script, gtest, command, catch2, ctest };
constexpr Runner last_of(Runner) { return Runner::ctest; }
/// Whether its files are compiled programs that list their own tests.
constexpr bool is_native(Runner runner) { return runner == Runner::gtest || runner == Runner::catch2; }

/// Matches the tests for which every part that is not empty holds.
struct TestFilter {
  Strings ids;       ///< Any of these ids; one also covers what continues it with `::` or `[`.
  Strings patterns;  ///< As `ids`, with `*` as a wildcard.
  Strings names;     ///< Any of these "test_name (__main__.Class)" keys.
  std::string k;     ///< pytest's expressions.
  std::string m;
  COORD_FIELDS(ids, patterns, names, k, m)
};

struct SkipFilter {
  std::uint32_t number = 0;  ///< Its place in the plan's skips.
  TestFilter filter;
  std::string reason;
  COORD_FIELDS(number, filter, reason)
};

/// Which of a file's tests belong to a job. The others are left out without a trace.
struct Selection {
  std::vector<TestFilter> all_of;
  std::optional<std::vector<TestFilter>> any_of;
  std::vector<TestFilter> none_of;
  std::vector<SkipFilter> skips;  ///< These belong to it, and are reported as skipped.
  std::optional<Piece> piece;
  std::vector<SkipFilter> quarantines;  ///< These change nothing in a worker. See `TestCase::quarantines`.
  COORD_FIELDS(all_of, any_of, none_of, skips, piece, quarantines)
};

/// A file that runs in the pytest session of another.
struct Companion {
  std::string file;
  Selection selection;
  COORD_FIELDS(file, selection)
};

/// Why a file cannot have a pytest session to itself. The files that name the same tie share one.
struct SessionTie {
  std::string name;
  std::string reason;      ///< Continues "since".
  bool only_once = false;  ///< A second session with this tie would spoil the first one's work.
  COORD_FIELDS(name, reason, only_once)
};

/// What plain pytest would know of the whole run, and the session of one file has to be told.
struct RunScope {
  Strings conftests;  ///< Those above the run's files, from the root.
  Strings ids;        ///< The test ids on the command line.
  Strings paths;      ///< The files and folders on the command line, from the root.
  COORD_FIELDS(conftests, ids, paths)
};

/// What pytest-xdist tells its workers.
struct WorkerIdentity {
  int number = 0;  ///< No two slots of a run have the same.
  int count = 1;
  std::string run;
  COORD_FIELDS(number, count, run)
};

struct Timeouts {
  Seconds test{15 * 60};
  Seconds start{10 * 60};
  Seconds exit{30};
  COORD_FIELDS(test, start, exit)
};

/// How to start a job's worker. The agent fills the placeholders in `python`, `env`, `args`, `command`,
/// `wrapper`, `setup` and `cwd`.
struct Launch {
  Runner runner = Runner::pytest;
  std::string file;  ///< From the root; for a job without a file, its name.
  std::string cwd;   ///< From the root.
  Strings python{"python3"};
  Strings preload;
  bool cold = false;
  EnvChanges env;
  EnvChanges retry_env;  ///< Laid over `env` for a retry.
  Strings args;          ///< The rule's: they follow any runner's command, unless it has `{args}`.
  Strings
      extra_args;  ///< Those after `--`: for pytest and script jobs, and for others where `{args}` stands.
  Strings command;
  Strings wrapper;
  std::vector<Strings> setup;
  Strings artifacts;
  Strings poison;            ///< A failure whose text holds one of these ends its process.
  bool force_split = false;  ///< A compiled program may be killed for its tail, whatever its end does.
  Timeouts timeouts;
  Selection selection;
  std::optional<CtestTest> ctest;  ///< For `Runner::ctest`, where `file` is the test's name.
  COORD_FIELDS(runner, file, cwd, python, preload, cold, env, retry_env, args, extra_args, command, wrapper,
               setup, artifacts, poison, force_split, timeouts, selection, ctest)

  /// Whether its worker names its tests before it runs them. If not, it can only be run whole.
  bool collects() const;
};

/// A `[[prepare]]` or `[[check]]` entry.
struct Step {
  std::string name;
  Strings run;
  Condition when;
  std::string cwd;
  Seconds timeout{10 * 60};
  int retries = 0;
  int gpus = 0;  ///< How many it sees, from the first sound one on; -1 for all.
  bool required = true;
  bool once_per_run = false;
  COORD_FIELDS(name, run, when, cwd, timeout, retries, gpus, required, once_per_run)
};

/// What holds for all of a run's jobs on an agent.
struct RunSetup {
  std::string base;  ///< The absolute folder of coord.toml, for which `--workdir` or a synced copy stands.
  std::string root;  ///< From `base`, or absolute where it lies outside.
  Launch defaults;   ///< The suite's: for steps, facts, listing and warming up.
  Environment passed_env;
  std::vector<Step> prepare;
  std::vector<Step> checks;
  bool coverage = false;
  bool keep_all_output = false;  ///< Otherwise only a red result carries its output; the log has the rest.
  bool live_output = false;      ///< Tests write straight to the log, uncaptured.
  bool needs_python = true;      ///< Otherwise agents do not start one to learn its version and packages.
  COORD_FIELDS(base, root, defaults, passed_env, prepare, checks, coverage, keep_all_output, live_output,
               needs_python)
};

}  // namespace coord
