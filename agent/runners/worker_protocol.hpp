#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/model/launch.hpp"
#include "common/model/messages.hpp"
#include "common/model/test.hpp"

/// What an agent and a worker say to each other: lines of JSON on a private stream socket.
///
///     agent                worker
///     WorkerRequest  ->
///                    <-    Reported*      a skipped module, a collection error, a script without tests
///                    <-    Tied           or Refused or Unshared; then it runs nothing more
///                    <-    Collected      unless collection failed or there is no test framework
///     WorkerSelect   ->                   only for Scope::ask
///                    <-    ListFixed
///                    <-    (TestBegan, SharedTeardown?, TestEnded)*
///                    <-    WantsMore      before its last test, if it `may_continue`
///     WorkerSelect   ->                    and so again from ListFixed
///                    <-    Reported*      an error after the last test
///                    <-    SessionEnded   and the process exits with status 0
///
/// `Warning` and `Imported` may come at any time, and `SessionEnded` may be repeated. A worker that ends
/// without `SessionEnded` has crashed, whatever its status. After `SessionEnded`, any status but 0 means that
/// it died at exit.
///
/// The tail of the list is shared through an eventfd (`EFD_SEMAPHORE | EFD_NONBLOCK`). Before `ListFixed` the
/// worker adds a token for each test but the first. Before it starts a test it takes the token of the next
/// one, and stops after this one if there is none. The agent takes k tokens to release the last k tests.
///
/// Under a wrapper, or on several nodes, a worker is one rank of a group. It connects to the agent's socket,
/// makes its own eventfd, and waits for `proceed_line` after `ListFixed` and after each `TestEnded`.
namespace coord::runners {

/// A worker's descriptors. Its standard output and error are the attempt's log.
inline constexpr int channel_fd = 3;
inline constexpr int tokens_fd = 4;

/// A real-time signal on which a Python worker appends its threads' stacks to `stacks_file` and goes on.
/// Send it to that process only: it ends any other.
inline constexpr int dump_signal = 50;

/// Files that a worker may leave in `WorkerRequest::folder`.
inline constexpr const char* stacks_file = "stacks";      ///< Also written on a fatal signal.
inline constexpr const char* stdout_file = "stdout";      ///< What the running test has printed.
inline constexpr const char* stderr_file = "stderr";      ///< The same.
inline constexpr const char* coverage_file = "coverage";  ///< coverage.py's; paths are from `base`.

/// A pipe that the agent may put into a rank's folder. The rank then writes its output there.
inline constexpr const char* rank_log_file = "log";
inline constexpr std::string_view proceed_line = "{}\n";

enum class Task {
  pytest,
  script,
  gtest,
  list,  ///< Find pytest's files under `paths`. The answer is `Listed` or `Refused`, then `SessionEnded`.
  catch2,
};
constexpr Task last_of(Task) { return Task::catch2; }

/// The agent's first line. Placeholders are filled, and the worker already stands in the job's `cwd`.
struct WorkerRequest {
  Task task = Task::pytest;
  std::string base;    ///< The absolute folder of coord.toml on this machine.
  std::string root;    ///< Absolute.
  std::string file;    ///< From the root.
  Strings paths;       ///< For `Task::list`, from the root. None means pytest's own default.
  Strings command;     ///< For a compiled program: what starts it, with its arguments.
  Strings args;        ///< The rule's, then those after `--`.
  std::string folder;  ///< Absolute, empty, this attempt's own, and not under its `TMPDIR`.
  Selection selection;
  msg::Scope scope = msg::Scope::all;
  Strings tests;            ///< For `Scope::listed`.
  bool only_first = false;  ///< Run the list's first test only, and add no tokens.
  Strings poison;           ///< After a red result that holds one of these, the worker ends its session.
  bool coverage = false;
  bool keep_all_output = false;
  bool live_output = false;
  std::optional<std::vector<Companion>> companions;  ///< This and the rest are as in `msg::Assign`.
  bool partial = false;
  RunScope run_scope;
  WorkerIdentity identity;
  bool force_split = false;  ///< As in `Launch`.
  bool may_retry = false;
  std::optional<int> rank;             ///< For one of a group: its place among those on this machine.
  std::optional<ImportFacts> imports;  ///< For a warm server. Without it, the job shares no import.
  bool may_continue = false;
  bool with_other_pieces = false;
  COORD_FIELDS(task, base, root, file, paths, command, args, folder, selection, scope, tests, only_first,
               poison, coverage, keep_all_output, live_output, companions, partial, run_scope, identity,
               force_split, may_retry, rank, imports, may_continue, with_other_pieces)
};

/// The answer to `Collected` under `Scope::ask`, and to `WantsMore`: tests to append to the list. With none
/// the worker does not ask again.
struct WorkerSelect {
  Strings tests;
  bool tokens_are_back =
      false;  ///< In place of tests: the agent had only borrowed them, and the list stands.
  COORD_FIELDS(tests, tokens_are_back)
};

namespace event {

/// As `msg::Collected`.
struct Collected {
  std::vector<TestCase> cases;
  std::string digest;
  std::vector<std::uint32_t> skips_matched;
  int max_failures = 0;
  bool limit_is_own = false;
  std::vector<Strings> ties;
  Strings ids_found;
  std::optional<std::vector<std::uint32_t>> set_apart;
  std::vector<PieceView> piece_views;
  COORD_FIELDS(cases, digest, skips_matched, max_failures, limit_is_own, ties, ids_found, set_apart,
               piece_views)
};

/// As `msg::WantsMore`.
struct WantsMore {
  std::uint32_t count = 0;  ///< Where it has found its list to end.
  COORD_FIELDS(count)
};

/// It begins a test of another shard, which has no result, and a time limit like any other.
struct OtherTestBegan {
  COORD_NO_FIELDS
};

/// As `msg::Tied`.
struct Tied {
  std::vector<SessionTie> ties;
  COORD_FIELDS(ties)
};

/// A shared module is not what the job's own import would give. It may come during a test, and the worker
/// ends at once.
struct Unshared {
  std::string reason;
  COORD_FIELDS(reason)
};

/// The running test now tears down fixtures that it shares with earlier ones.
struct SharedTeardown {
  std::uint32_t position = 0;
  COORD_FIELDS(position)
};

/// From a rank: the running test has failed. Its teardown may wait for the other ranks, and never end.
struct Failing {
  Result result;
  COORD_FIELDS(result)
};

/// The tokens are in place.
struct ListFixed {
  std::uint32_t count = 0;  ///< The length of the list.
  COORD_FIELDS(count)
};

struct TestBegan {
  std::uint32_t position = 0;
  std::uint32_t await_teardown = 0;  ///< As in `msg::TestEnded`, among the tests before this one.
  COORD_FIELDS(position, await_teardown)
};

/// A listed id that was not collected again begins too, and ends as a `not-run` error.
struct TestEnded {
  std::uint32_t position = 0;
  Result result;
  std::vector<Result> earlier;
  std::uint32_t await_teardown = 0;  ///< As in `msg::TestEnded`.
  COORD_FIELDS(position, result, earlier, await_teardown)
};

/// As `msg::Reported`.
struct Reported {
  TestCase test;
  Result result;
  COORD_FIELDS(test, result)
};

struct Warning {
  std::string text;
  bool of_run = false;  ///< It is not about the job's file, and is said once.
  COORD_FIELDS(text, of_run)
};

/// Which of the job's imports were slow, shared or not, and which no job can share.
struct Imported : ImportFacts {};

struct Listed {
  Strings files;  ///< From the root.
  COORD_FIELDS(files)
};

/// As `msg::Refused`. For `Task::list`, also any other error.
struct Refused {
  std::string reason;  ///< One line.
  std::string output;
  COORD_FIELDS(reason, output)
};

/// Tests of the list that have no result were not started.
struct SessionEnded {
  bool poisoned = false;  ///< It stopped early because of `WorkerRequest::poison`.
  COORD_FIELDS(poisoned)
};

}  // namespace event

using WorkerEvent =
    std::variant<event::Collected, event::ListFixed, event::TestBegan, event::TestEnded, event::Reported,
                 event::Warning, event::Imported, event::Listed, event::Refused, event::SessionEnded,
                 event::Tied, event::Unshared, event::SharedTeardown, event::Failing, event::WantsMore,
                 event::OtherTestBegan>;

/// Cuts a stream into lines of at most `limits::message_bytes`.
class LineBuffer {
 public:
  void feed(std::string_view bytes);
  /// The next whole line, without its end. Throws an `Error` if it is too long.
  std::optional<std::string> next();

 private:
  std::string bytes_;
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
};

/// The fault of a file, and not of its worker.
class LongId : public Error {
 public:
  explicit LongId(std::string_view id);
};

/// Each gives one line, with its end.
std::string encode(const WorkerRequest& request);
std::string encode(const WorkerSelect& select);
std::string encode(const WorkerEvent& event);

/// Each throws an `Error` for a line that breaks the protocol. Ids and the texts of results come out within
/// `limits`, and as valid UTF-8. The order of events and their positions are for the caller to check.
WorkerRequest decode_request(std::string_view line);
WorkerSelect decode_select(std::string_view line);
WorkerEvent decode_event(std::string_view line);

}  // namespace coord::runners
