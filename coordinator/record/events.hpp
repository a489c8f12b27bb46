#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/cli/arguments.hpp"
#include "common/model/job.hpp"
#include "common/model/test.hpp"
#include "common/model/usage.hpp"
#include "coordinator/record/baseline.hpp"
#include "coordinator/record/test_past.hpp"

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
  std::string commit;        ///< Of the suite's checkout. Empty if unknown.
  COORD_FIELDS(id, unix_time, version, cwd, out, arguments, setup, commit)
};

/// The nodes are gone. Their attempts stay open until the run has heard what became of them.
struct RunResumed {
  Seconds at{};
  COORD_FIELDS(at)
};

struct NodeJoined {
  NodeId node = 0;
  Seconds at{};
  Offer offer;
  Facts facts;
  std::string session;                ///< As in its `Hello`.
  std::optional<Seconds> held_since;  ///< When Slurm or Kubernetes granted its machine.
  COORD_FIELDS(node, at, offer, facts, session, held_since)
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

/// What an attempt's results are taken for.
namespace role {

/// They are its tests' outcomes.
struct RunTests {
  bool retries_file_error = false;  ///< If it runs to a clean end, the error on its file was flaky.
  COORD_FIELDS(retries_file_error)
};

/// Its tests have their outcomes, and run only to show how their process ends.
struct CheckExit {
  AttemptId of = 0;       ///< The attempt that it stands for.
  bool did_less = false;  ///< A test that had passed did not, so a clean exit proves little.
  COORD_FIELDS(of, did_less)
};

/// It tries a failure on another GPU, to judge the first.
struct JudgeGpu {
  TestIndex sample = 0;
  COORD_FIELDS(sample)
};

/// Nothing: it is being cancelled, and its results come too late to count.
struct Discard {
  COORD_NO_FIELDS
};

}  // namespace role

using Role = std::variant<role::RunTests, role::CheckExit, role::JudgeGpu, role::Discard>;

/// What an attempt of a job with `nodes` holds on a node other than its lead.
struct Peer {
  NodeId node = 0;
  Lease lease;
  COORD_FIELDS(node, lease)
};

/// An attempt's work, stored before its agent is told, and again whenever it changes.
struct AttemptAssigned {
  AttemptId attempt = 0;
  JobId job = 0;
  NodeId node = 0;
  Lease lease;
  Purpose purpose = Purpose::first;
  Role role;
  std::vector<TestIndex> tests;
  std::vector<TestIndex> lead_in;
  bool detached = false;
  bool gave_tail = false;
  bool gpu_failed =
      false;  ///< One of its GPUs was reset or taken out of service, or it failed on a shared one.
  bool had_neighbours = false;  ///< On its GPU.
  std::vector<Peer> peers;
  COORD_FIELDS(attempt, job, node, lease, purpose, role, tests, lead_in, detached, gave_tail, gpu_failed,
               had_neighbours, peers)
};

struct AttemptStarted {
  AttemptId attempt = 0;
  Seconds at{};
  JobId job = 0;
  NodeId node = 0;
  Lease lease;
  Purpose purpose = Purpose::first;
  std::vector<Peer> peers;
  COORD_FIELDS(attempt, at, job, node, lease, purpose, peers)
};

/// These cases follow those that the job has.
struct CasesAdded {
  JobId job = 0;
  std::vector<TestCase> cases;
  std::optional<std::string> digest;         ///< Set if they are the job's collection.
  std::vector<std::vector<TestIndex>> ties;  ///< Groups, each ascending, that must run in one process.
  COORD_FIELDS(job, cases, digest, ties)
};

/// What the job, which is a piece of a file, has found in all of that file.
struct PieceSeen {
  JobId job = 0;
  PieceView view;
  COORD_FIELDS(job, view)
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
  bool awaits_earlier_tests = false;        ///< The rerun is one behind the earlier tests of its file.
  bool excused = false;                     ///< Its GPU was sick, so this try costs no retry.
  std::optional<std::uint32_t> quarantine;  ///< The entry that covers this try, among the plan's skips.
  std::uint32_t await_teardown = 0;         ///< As in `msg::TestEnded`.
  COORD_FIELDS(job, test, attempt, at, result, will_rerun, replaces, awaits_earlier_tests, excused,
               quarantine, await_teardown)
};

/// The test's last try is not its outcome after all. The fields are as in `TestEnded`.
struct TestReopened {
  JobId job = 0;
  TestIndex test = 0;
  bool awaits_earlier_tests = false;
  bool excused = false;
  COORD_FIELDS(job, test, awaits_earlier_tests, excused)
};

/// A result for a case that is on no list, as it arrived. A `TestEnded` follows once it is judged.
struct Reported {
  AttemptId attempt = 0;
  TestCase test;
  Result result;
  std::vector<Result> earlier;  ///< Red tries before it, which a command's own report tells of.
  COORD_FIELDS(attempt, test, result, earlier)
};

enum class ExitState { unseen, died_and_is_retried, died, clean };
constexpr ExitState last_of(ExitState) { return ExitState::clean; }

/// What is known of the end of an attempt's process. One that simply ends well has no such event.
struct ExitJudged {
  JobId job = 0;
  AttemptId attempt = 0;
  ExitState state = ExitState::unseen;
  std::vector<TestIndex> tests;  ///< Those that it ran.
  /// It ended before a teardown, and `tests` are only those that awaited one. That matters only to a job
  /// that is green otherwise.
  bool for_teardown = false;
  COORD_FIELDS(job, attempt, state, tests, for_teardown)
};

/// How an attempt fared on a GPU that several workers may share.
struct Sharing {
  bool had_neighbours = false;
  bool runs_again = false;        ///< Alone, for a failure or a new skip beside them.
  std::optional<int> contention;  ///< As in `GpuUse`, if its times could be compared.
  /// It ran again alone and had the memory that it had lacked beside these, so one of them has grown.
  std::vector<JobId> outgrown;
  COORD_FIELDS(had_neighbours, runs_again, contention, outgrown)
};

/// Also for an attempt that was assigned and never started.
struct AttemptEnded {
  AttemptId attempt = 0;
  Seconds at{};
  Usage usage;
  bool interrupted = false;  ///< Cancelled, or lost with its node.
  std::optional<Sharing> sharing;
  COORD_FIELDS(attempt, at, usage, interrupted, sharing)
};

/// Each of its cases has an outcome, and none of its processes is left.
struct JobEnded {
  JobId job = 0;
  COORD_FIELDS(job)
};

/// The job loses its cases, and starts from the beginning.
struct JobRestarted {
  JobId job = 0;
  COORD_FIELDS(job)
};

/// The job becomes `merged`, whose `joined` jobs end without cases of their own.
struct JobsJoined {
  JobId job = 0;
  Job merged;
  COORD_FIELDS(job, merged)
};

/// What the history knows of the job's tests that have a failed try. It comes just before `RunEnded`.
struct PastRecalled {
  JobId job = 0;
  std::map<TestIndex, TestPast> tests;
  COORD_FIELDS(job, tests)
};

struct BaselineRead {
  Baseline baseline;
  COORD_FIELDS(baseline)
};

struct Warning {
  std::optional<JobId> job;
  std::string text;
  bool is_caveat = false;  ///< As in `msg::Warning`.
  COORD_FIELDS(job, text, is_caveat)
};

/// A fault of the infrastructure, not of a test: a lost or unfit node, a sick GPU.
struct Fault {
  Seconds at{};
  std::string node;              ///< Its name.
  std::optional<Device> device;  ///< It is out of service from now on.
  std::string text;
  std::string output;
  bool by_suspicion = false;  ///< Only failing tests speak against the device, and not its driver.
  COORD_FIELDS(at, node, device, text, output, by_suspicion)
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
                           event::Fault, event::RunEnded, event::JobsJoined, event::AttemptAssigned,
                           event::Reported, event::TestReopened, event::ExitJudged, event::JobRestarted,
                           event::PastRecalled, event::BaselineRead, event::PieceSeen>;

std::string_view name_of(event::Purpose purpose);

}  // namespace coord
