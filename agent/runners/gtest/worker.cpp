#include "agent/runners/gtest/worker.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/runners/gtest/end_checks.hpp"
#include "agent/runners/gtest/selection.hpp"
#include "agent/runners/gtest/session.hpp"
#include "common/base/digest.hpp"
#include "common/base/error.hpp"

namespace coord::runners {
namespace {

void tell_agent(const WorkerEvent& event) {
  if (!write_all(channel_fd, encode(event))) throw Error("the agent is gone: {}", errno_text());
}

std::string hear_agent(LineBuffer& lines) {
  for (;;) {
    if (auto line = lines.next()) return std::move(*line);
    std::string bytes;
    if (read_some(channel_fd, bytes) == ReadStatus::closed) throw Error("the agent is gone");
    lines.feed(bytes);
  }
}

/// False if it has reported that the program cannot list its tests.
bool list_gtest_cases(const WorkerRequest& request, GtestCommand& command) {
  Result failure = error_result(error_type::collection, "");
  try {
    const Captured listing = command.list();
    if (listing.ok()) return true;
    failure.message = fmt::format("asked for --gtest_list_tests, the program {}", listing.status->describe());
    failure.text = listing.out + listing.err;
  } catch (const Error& error) {
    failure.message = error.what();
  }
  tell_agent(event::Reported{file_case(request.file), std::move(failure)});
  return false;
}

/// The tests that belong to a job.
struct GtestChoice {
  Strings ids;  ///< In the program's order.
  std::map<std::string, GtestEntry> entries;
  event::Collected collected;
};

GtestChoice choose_gtest_cases(const WorkerRequest& request, const GtestCommand& command) {
  GtestChoice choice;
  std::set<std::uint32_t> skips_matched;
  const bool runs_disabled = command.runs_disabled_tests();
  const GtestSelection selection(request.selection);
  std::set<std::string> asked_ids(request.run_scope.ids.begin(), request.run_scope.ids.end());
  for (const GtestCase& test : command.cases()) {
    const Strings ids = test.ids_in(request.file);
    for (const std::string& id : ids) {
      if (asked_ids.erase(id) != 0) choice.collected.ids_found.push_back(id);
    }
    GtestEntry entry{&test};
    for (const SkipFilter* skip : selection.skips_of(ids)) {
      skips_matched.insert(skip->number);
      if (entry.test != nullptr) entry = {.settled = skipped_result(skip->reason)};
    }
    if (entry.test != nullptr && test.disabled() && !runs_disabled) {
      entry = {.settled = {.outcome = Outcome::skipped, .type = "gtest.skip", .message = "disabled"}};
    }
    TestCase named = test.in(request.file);
    if (!selection.holds(ids) || !choice.entries.emplace(named.id, entry).second) continue;
    choice.ids.push_back(named.id);
    if (request.scope == msg::Scope::all) choice.collected.cases.push_back(std::move(named));
  }
  Digest digest;
  for (const auto& [id, entry] : choice.entries) digest.add(id + "\n");
  choice.collected.digest = digest.hex();
  choice.collected.skips_matched.assign(skips_matched.begin(), skips_matched.end());
  return choice;
}

/// A process that has come for another's tail says if that one must not be killed for it.
void tie_if_its_end_counts(const WorkerRequest& request, const GtestCommand& command, GtestChoice& choice) {
  if (request.scope != msg::Scope::ask || request.force_split) return;
  const auto check = end_check_of(fs::path(request.root) / request.file, command.listed());
  if (!check) return;
  choice.collected.ties = {choice.ids};
  tell_agent(event::Warning{fmt::format(
      "it is not split, since it {}. If no verdict depends on its end, set `force_split = true`", *check)});
}

std::vector<GtestEntry> entries_for(const Strings& ids, const GtestChoice& choice) {
  const GtestEntry lost{.settled =
                            error_result(error_type::not_run, "a new process did not list this test again")};
  std::vector<GtestEntry> entries;
  entries.reserve(ids.size());
  for (const std::string& id : ids) {
    const auto found = choice.entries.find(id);
    entries.push_back(found != choice.entries.end() ? found->second : lost);
  }
  return entries;
}

ExitStatus serve_gtest_job() {
  LineBuffer lines;
  const WorkerRequest request = decode_request(hear_agent(lines));
  GtestCommand command(request.command, request.folder,
                       [](ChildOptions options) { return capture(std::move(options)); });
  if (!list_gtest_cases(request, command)) {
    tell_agent(event::SessionEnded{});
    return {};
  }
  if (command.cases().empty()) tell_agent(event::Warning{"the program lists no GoogleTest case"});

  GtestChoice choice = choose_gtest_cases(request, command);
  tie_if_its_end_counts(request, command, choice);
  tell_agent(choice.collected);
  Strings ids = request.scope == msg::Scope::all ? choice.ids : request.tests;
  if (request.scope == msg::Scope::ask) ids = decode_select(hear_agent(lines)).tests;
  return GtestSession(request, command, entries_for(ids, choice), tell_agent).run();
}

/// Ends this process by the signal that ended the program, without a core dump of its own.
int end_like(ExitStatus status) {
  if (const auto signal = status.signal()) {
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(*signal, SIG_DFL);
    std::raise(*signal);
  }
  return status.code().value_or(1);
}

}  // namespace

int gtest_worker_main() {
  std::signal(dump_signal, SIG_IGN);
  for (const int fd : {channel_fd, tokens_fd}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  try {
    return end_like(serve_gtest_job());
  } catch (const Error& error) {
    fmt::print(stderr, "coord-agent: {}\n", error.what());
    return 1;
  }
}

}  // namespace coord::runners
