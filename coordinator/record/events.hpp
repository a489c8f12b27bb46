#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/cli/arguments.hpp"
#include "common/model/job.hpp"
#include "common/model/test.hpp"
#include "common/model/usage.hpp"

/// The facts of a run. The journal stores them, and every report is made from them alone.
/// Times count from the run's start. The journal knows an event by its place in `Event`: only append there.
namespace coord::event {

struct RunStarted {
  std::string id;
  Seconds unix_time{};
  std::string version;
  std::string cwd;
  std::string out;           ///< Absolute.
  cli::Arguments arguments;  ///< With the environment's and the suite's defaults filled in.
  RunSetup setup;            ///< Without `passed_env`, which may hold secrets.
  COORD_FIELDS(id, unix_time, version, cwd, out, arguments, setup)
};

/// What was running before is gone, and so are the nodes.
struct RunResumed {
  Seconds at{};
  COORD_FIELDS(at)
};

struct NodeJoined {
  NodeId node = 0;
  Seconds at{};
  Offer offer;
  Facts facts;
  COORD_FIELDS(node, at, offer, facts)
};

struct NodeLeft {
  NodeId node = 0;
  Seconds at{};
  COORD_FIELDS(node, at)
};

struct Planned {
  Seconds at{};
  Plan plan;
  std::vector<Seconds> estimates;  ///< Per job.
  COORD_FIELDS(at, plan, estimates)
};

enum class Purpose {
  first,   ///< The job from its start.
  rest,    ///< Tests that an earlier process did not get to.
  steal,   ///< The tail of a running attempt.
  retry,   ///< What failed before.
  repeat,  ///< What passed before.
  behind,  ///< What failed without the file's earlier tests, now behind them.
};
constexpr Purpose last_of(Purpose) { return Purpose::behind; }

struct AttemptStarted {
  AttemptId attempt = 0;
  Seconds at{};
  JobId job = 0;
  NodeId node = 0;
  Lease lease;
  Purpose purpose = Purpose::first;
  COORD_FIELDS(attempt, at, job, node, lease, purpose)
};

/// These cases follow those that the job has.
struct CasesAdded {
  JobId job = 0;
  std::vector<TestCase> cases;
  std::optional<std::string> digest;         ///< Set if they are the job's collection.
  std::vector<std::vector<TestIndex>> ties;  ///< Groups, each ascending, that must run in one process.
  COORD_FIELDS(job, cases, digest, ties)
};

/// For watching only: it is not stored.
struct TestBegan {
  AttemptId attempt = 0;
  Seconds at{};
  TestIndex test = 0;
  COORD_FIELDS(attempt, at, test)
};

/// One try of a test. A test's last try is its outcome.
struct TestEnded {
  JobId job = 0;
  TestIndex test = 0;
  std::optional<AttemptId> attempt;  ///< None if it never ran.
  Seconds at{};
  Result result;
  bool will_rerun = false;  ///< Even without this, a test runs again if its GPU turns out to be sick.
  bool replaces = false;    ///< The test's last try came of how it was run, and is struck out.
  COORD_FIELDS(job, test, attempt, at, result, will_rerun, replaces)
};

struct AttemptEnded {
  AttemptId attempt = 0;
  Seconds at{};
  Usage usage;
  bool interrupted = false;  ///< Cancelled, or lost with its node.
  COORD_FIELDS(attempt, at, usage, interrupted)
};

/// Each of its cases has an outcome, and none of its processes is left.
struct JobEnded {
  JobId job = 0;
  COORD_FIELDS(job)
};

/// The job becomes `merged`, whose `joined` jobs end without cases of their own.
struct JobsJoined {
  JobId job = 0;
  Job merged;
  COORD_FIELDS(job, merged)
};

struct Warning {
  std::optional<JobId> job;
  std::string text;
  COORD_FIELDS(job, text)
};

/// A fault of the infrastructure, not of a test: a lost or unfit node, a sick GPU.
struct Fault {
  Seconds at{};
  std::string node;  ///< Its name.
  std::optional<Device> device;
  std::string text;
  std::string output;
  COORD_FIELDS(at, node, device, text, output)
};

enum class Stop {
  finished,
  failure_limit,  ///< `--fail-fast` or `--max-failures`.
  incomplete,     ///< Too few machines, a job that fits none, the time limit.
  misconfigured,
  interrupted,  ///< SIGINT.
  terminated,   ///< SIGTERM.
};
constexpr Stop last_of(Stop) { return Stop::terminated; }

struct RunEnded {
  Seconds at{};
  Stop stop = Stop::finished;
  std::string reason;  ///< Empty if it finished.
  COORD_FIELDS(at, stop, reason)
};

}  // namespace coord::event

namespace coord {

using Event = std::variant<event::RunStarted, event::RunResumed, event::NodeJoined, event::NodeLeft,
                           event::Planned, event::AttemptStarted, event::CasesAdded, event::TestBegan,
                           event::TestEnded, event::AttemptEnded, event::JobEnded, event::Warning,
                           event::Fault, event::RunEnded, event::JobsJoined>;

std::string_view name_of(event::Purpose purpose);

}  // namespace coord
