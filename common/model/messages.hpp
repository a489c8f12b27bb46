#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/model/diagnosis.hpp"
#include "common/model/job.hpp"
#include "common/model/test.hpp"
#include "common/model/tree.hpp"
#include "common/model/usage.hpp"

/// What the coordinator and an agent say to each other. The link delivers each message once and in order.
/// Any change here needs a new `wire::protocol_version`.
namespace coord::msg {

// From the coordinator, in the order of a run.

/// Asks whether the agent is alive, since another has greeted under its name. The answer is `Pong`.
struct Ping {
  NodeId newcomer = 0;
  COORD_FIELDS(newcomer)
};

/// Asks for what an agent has kept from `Hello::lost_session`. It sends those messages between two
/// `Handover`s.
struct HandOver {
  COORD_NO_FIELDS
};

/// Asks for a copy of the suite's folder. The agent answers `Want`, and gets `Blob`s before `Begin`.
struct Sync {
  std::string suite;  ///< Tells this suite's copy from the others that the agent keeps.
  std::vector<TreeEntry> entries;
  COORD_FIELDS(suite, entries)
};

struct Blob {
  std::string digest;
  std::string bytes;
  bool last = false;
  COORD_FIELDS(digest, bytes, last)
};

/// The agent prepares, gathers its facts, runs the checks, and answers `Ready` or `Unfit`.
struct Begin {
  std::string name;  ///< The node's name in this run, made unique.
  RunSetup setup;
  std::vector<int> unused_devices;  ///< Those of its GPUs that the run has left out.
  COORD_FIELDS(name, setup, unused_devices)
};

/// Asks which files under these paths pytest would collect. The answer is `Listed` or `Unfit`.
struct List {
  Strings paths;  ///< From the root. None means pytest's own default.
  COORD_FIELDS(paths)
};

/// Asks whether the agent has these very files under the root. The answer is `Verified` or `Unfit`.
struct Verify {
  std::optional<Fingerprint> fingerprint;  ///< Tried first: a list for every agent is slow in a large run.
  std::vector<TreeEntry> files;
  COORD_FIELDS(fingerprint, files)
};

/// A hint: this slot will probably get jobs with the suite's defaults.
struct Warm {
  Lease lease;
  COORD_FIELDS(lease)
};

enum class Scope {
  all,     ///< Run what is collected.
  listed,  ///< Run `tests`, in that order.
  ask,     ///< Collect, then wait for `Select`.
};
constexpr Scope last_of(Scope) { return Scope::ask; }

/// Always answered by one `Finished`, which is the attempt's last message.
struct Assign {
  AttemptId attempt = 0;
  Launch launch;
  Lease lease;
  Scope scope = Scope::all;
  Strings tests;
  bool only_first = false;  ///< Run no more than one test.
  bool sent_ahead = false;  ///< Its slot is still busy; it starts when that attempt has finished.
  std::optional<std::string> skip_file;  ///< Start nothing, and report the file as skipped for this reason.
  /// Set once its ties to other files are seen to. Until then, a worker that finds one answers `Tied`.
  std::optional<std::vector<Companion>> companions;
  bool partial = false;  ///< It runs only some of its job's tests.
  RunScope run_scope;
  WorkerIdentity identity;
  bool may_retry = false;          ///< Its job has `retries`.
  bool may_continue = false;       ///< If its list stops short of the file's end, it sends `WantsMore`.
  bool with_other_pieces = false;  ///< It also runs the earlier tests of other shards, without a result.
  /// A job of several nodes is assigned to each under one id. Only node 0, the lead, gives results.
  int node_rank = 0;
  int node_count = 1;
  std::optional<ImportFacts> imports;  ///< From the job's history. Without it, the job shares no import.
  COORD_FIELDS(attempt, launch, lease, scope, tests, only_first, sent_ahead, skip_file, companions, partial,
               run_scope, identity, may_retry, may_continue, with_other_pieces, node_rank, node_count,
               imports)
};

/// The tests for an attempt of `Scope::ask`, in order, or those to append after `WantsMore`. With none it
/// ends with those that it has.
struct Select {
  AttemptId attempt = 0;
  Strings tests;
  COORD_FIELDS(attempt, tests)
};

/// Asks for the last `count` tests of the attempt's list. The answer is `Released`, unless it has finished.
struct Release {
  AttemptId attempt = 0;
  std::uint32_t count = 0;
  bool all_or_none = false;
  COORD_FIELDS(attempt, count, all_or_none)
};

/// Takes back an attempt that has not started. One that has goes on.
struct Recall {
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

/// Stops an attempt. The test that it interrupts gets no result.
struct Cancel {
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

/// Passes between the agents of one attempt, by way of the coordinator: from the lead to all others, and from
/// each of those to the lead.
struct Relay {
  AttemptId attempt = 0;
  int from = 0;  ///< A `node_rank`, which the coordinator fills in.
  std::string bytes;
  COORD_FIELDS(attempt, from, bytes)
};

/// The run is over for this agent.
struct End {
  std::string reason;  ///< Set if it is sent away early.
  COORD_FIELDS(reason)
};

/// For `coord doctor`, once `Begin` is answered in either way. The answer is `Examined` or `Unfit`.
struct Examine {
  bool wants_suite_folder = false;  ///< Also look at the disk that holds it.
  COORD_FIELDS(wants_suite_folder)
};

using ToAgent = std::variant<Sync, Blob, Begin, List, Verify, Warm, Assign, Select, Release, Recall, Cancel,
                             End, Ping, HandOver, Examine, Relay>;

// From an agent.

/// The first message of every session.
struct Hello {
  Offer offer;
  std::string version;
  std::map<int, std::string> sick;  ///< Devices known to be out of service, and why.
  std::string session;              ///< Unique. The link fills in this and the next.
  std::string lost_session;         ///< An earlier one, of which it has kept results.
  COORD_FIELDS(offer, version, sick, session, lost_session)
};

struct Pong {
  NodeId newcomer = 0;
  COORD_FIELDS(newcomer)
};

struct Handover {
  bool is_over = false;
  COORD_FIELDS(is_over)
};

struct Want {
  Strings digests;
  COORD_FIELDS(digests)
};

struct Ready {
  Facts facts;
  COORD_FIELDS(facts)
};

enum class Blame {
  machine,
  configuration,
  isolation,  ///< The way in which workers are kept to their GPUs breaks a runtime. It stops the run.
};
constexpr Blame last_of(Blame) { return Blame::isolation; }

/// The agent cannot serve this run: a failed check, say, or no such folder, Python or pytest.
struct Unfit {
  Blame blame = Blame::machine;
  std::string reason;
  std::string output;
  COORD_FIELDS(blame, reason, output)
};

struct Listed {
  Strings files;  ///< From the root.
  COORD_FIELDS(files)
};

struct Verified {
  bool wants_list = false;  ///< Its fingerprint differs, maybe in files that do not matter.
  COORD_FIELDS(wants_list)
};

/// The attempt has its slot, and its devices are clean.
struct Started {
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

/// Sent once, by runners that collect, if collection comes to an end.
struct Collected {
  AttemptId attempt = 0;
  std::vector<TestCase> cases;  ///< Only for `Scope::all`, where they are the attempt's list.
  std::string digest;           ///< Of the ids, whatever their order. Empty if they were not unique.
  std::vector<std::uint32_t> skips_matched;
  int max_failures = 0;       ///< The user's `-x` or `--maxfail`.
  bool limit_is_own = false;  ///< That limit is in the script itself, so it says nothing of other files.
  std::vector<Strings> ties;  ///< Groups of ids, each of which must run in one process.
  Strings ids_found;          ///< Those of `RunScope::ids` that the file has, selected or not.
  /// The places in `Selection::none_of` that are the last to match some test, if the worker tells.
  std::optional<std::vector<std::uint32_t>> set_apart;
  std::vector<PieceView> piece_views;  ///< For each file of its session that is cut, under `Scope::all`.
  COORD_FIELDS(attempt, cases, digest, skips_matched, max_failures, limit_is_own, ties, ids_found, set_apart,
               piece_views)
};

/// In place of `Collected`: the attempt runs nothing, since its file has to share a session with others.
struct Tied {
  AttemptId attempt = 0;
  std::vector<SessionTie> ties;
  COORD_FIELDS(attempt, ties)
};

/// The job is set up in a way that cannot give a true verdict.
struct Refused {
  AttemptId attempt = 0;
  std::string reason;
  COORD_FIELDS(attempt, reason)
};

struct TestBegan {
  AttemptId attempt = 0;
  std::uint32_t position = 0;  ///< In the attempt's list. Tests run in the list's order.
  COORD_FIELDS(attempt, position)
};

/// Also what the agent says for a test that crashed or timed out.
struct TestEnded {
  AttemptId attempt = 0;
  std::uint32_t position = 0;
  Result result;
  std::vector<Result> earlier;  ///< Tries that a rerun plugin made in the same process.
  /// So many of the process's latest tests, this one included, ran in a scope that is not torn down yet.
  /// Only a teardown that can do something counts.
  std::uint32_t await_teardown = 0;
  COORD_FIELDS(attempt, position, result, earlier, await_teardown)
};

/// A result for a case that is on no list: a command's, a skipped module, or an error of the whole file.
struct Reported {
  AttemptId attempt = 0;
  TestCase test;
  Result result;
  std::vector<Result> earlier;  ///< Red tries before it, which a command's own report tells of.
  COORD_FIELDS(attempt, test, result, earlier)
};

struct Released {
  AttemptId attempt = 0;
  std::uint32_t count = 0;  ///< So many tests at the end of the list will not be started.
  COORD_FIELDS(attempt, count)
};

/// The attempt is about to begin its last test, and waits for a `Select`. It has to know the next test by
/// then, or it would tear down the fixtures that this needs.
struct WantsMore {
  AttemptId attempt = 0;
  COORD_FIELDS(attempt)
};

struct Output {
  AttemptId attempt = 0;
  std::string bytes;
  std::string source;  ///< Such as "rank-1", for a process that also has a log of its own.
  COORD_FIELDS(attempt, bytes, source)
};

enum class FileKind { artifact, coverage };
constexpr FileKind last_of(FileKind) { return FileKind::coverage; }

/// A piece of a file that an attempt left.
struct FilePiece {
  AttemptId attempt = 0;
  FileKind kind = FileKind::artifact;
  std::string path;
  std::uint64_t offset = 0;
  std::string bytes;
  COORD_FIELDS(attempt, kind, path, offset, bytes)
};

enum class Ending {
  ran,          ///< Its process is gone. Listed tests without a result were not started.
  interrupted,  ///< Recalled, cancelled or handed back, through no fault of the job.
  unshared,     ///< Interrupted, since a preloaded module is not what the job's own import would give.
};
constexpr Ending last_of(Ending) { return Ending::unshared; }

/// Its whole process tree has ended, and the slot is free.
struct Finished {
  AttemptId attempt = 0;
  Ending ending = Ending::ran;
  Usage usage;
  COORD_FIELDS(attempt, ending, usage)
};

struct Warning {
  std::optional<AttemptId> attempt;  ///< If it is about that attempt's file.
  std::string text;
  bool is_caveat = false;  ///< Nothing is known to be wrong, but the summary is to say what was not checked.
  COORD_FIELDS(attempt, text, is_caveat)
};

enum class Health {
  ready,
  occupied,  ///< Someone else has filled its memory, for now.
  sick,      ///< Out of service for the rest of the run.
  reset,     ///< The driver has reset it. `ready` follows once it is proved again, or else `sick`.
};
constexpr Health last_of(Health) { return Health::reset; }

/// Comes before any failure that the change may have caused, and before the `Finished` of that attempt.
struct DeviceHealth {
  int device = 0;
  Health health = Health::ready;
  std::string reason;
  COORD_FIELDS(device, health, reason)
};

/// A process that SIGKILL cannot end holds this lease for good.
struct LeaseStuck {
  Lease lease;
  std::string reason;
  COORD_FIELDS(lease, reason)
};

/// The agent is shutting down, and hands back all of its work.
struct Leaving {
  std::string reason;
  COORD_FIELDS(reason)
};

struct Examined {
  Diagnoses diagnoses;
  std::string system;           ///< The versions of the distribution, the kernel and the driver.
  std::optional<int> free_gpu;  ///< One that can take a job now.
  COORD_FIELDS(diagnoses, system, free_gpu)
};

using ToCoordinator =
    std::variant<Hello, Want, Ready, Unfit, Listed, Verified, Started, Collected, TestBegan, TestEnded,
                 Reported, Released, Output, FilePiece, Finished, Warning, DeviceHealth, LeaseStuck, Leaving,
                 Tied, Refused, Pong, Handover, Examined, WantsMore, Relay>;

}  // namespace coord::msg
