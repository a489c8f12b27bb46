#include "agent/runners/native/worker.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agent/runners/catch2/runner.hpp"
#include "agent/runners/gtest/runner.hpp"
#include "agent/runners/native/rank.hpp"
#include "agent/runners/native/selection.hpp"
#include "agent/runners/native/test_list.hpp"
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

/// Nothing if it has reported that the program cannot list its tests.
std::optional<std::vector<ListedTest>> list_tests(const WorkerRequest& request, TestProgram& program) {
  Result failure = error_result(error_type::collection, "");
  try {
    return program.list();
  } catch (const ListingFailed& failed) {
    failure.message = failed.what();
    failure.text = failed.output;
  } catch (const Error& error) {
    failure.message = error.what();
  }
  tell_agent(event::Reported{file_case(request.file), std::move(failure)});
  return std::nullopt;
}

/// The tests that belong to a job.
struct Choice {
  Strings ids;  ///< In the program's order.
  std::map<std::string, ListEntry> entries;
  std::map<std::string, Strings> suites;
  event::Collected collected;
};

Choice choose_tests(const WorkerRequest& request, std::vector<ListedTest> tests) {
  Choice choice;
  std::set<std::uint32_t> skips_matched;
  const TestSelection selection(request.selection);
  std::set<std::string> asked_ids(request.run_scope.ids.begin(), request.run_scope.ids.end());
  for (std::size_t place = 0; place < tests.size(); ++place) {
    auto& [test, ids, marks, settled, suite] = tests[place];
    for (const std::string& id : ids) {
      if (asked_ids.erase(id) != 0) choice.collected.ids_found.push_back(id);
    }
    const std::vector<const SkipFilter*> skips = selection.skips_of(ids, marks);
    for (const SkipFilter* skip : skips) skips_matched.insert(skip->number);
    if (!skips.empty()) settled = skipped_result(skips.front()->reason);
    const ListEntry entry = settled ? ListEntry{.settled = *settled} : ListEntry{place};
    if (!selection.holds(ids, marks) || !choice.entries.emplace(test.id, entry).second) continue;
    choice.ids.push_back(test.id);
    choice.suites[suite].push_back(test.id);
    // The coordinator can match names, but knows no marks.
    if (request.task == Task::catch2) test.quarantines = selection.quarantines_of(ids, marks);
    if (request.scope == msg::Scope::all) choice.collected.cases.push_back(std::move(test));
  }
  Digest digest;
  for (const auto& [id, entry] : choice.entries) digest.add(id + "\n");
  choice.collected.digest = digest.hex();
  choice.collected.skips_matched.assign(skips_matched.begin(), skips_matched.end());
  return choice;
}

/// A process that has come for another's tail says where that one must not be killed for it.
void tie_what_is_judged_together(const WorkerRequest& request, const TestProgram& program, Choice& choice) {
  if (request.scope != msg::Scope::ask || request.force_split) return;
  const auto warn = [](std::string_view limit) {
    tell_agent(event::Warning{
        fmt::format("{}. If no verdict depends on its end or a tear-down, set `force_split = true`", limit)});
  };
  if (const auto check = program.end_check()) {
    choice.collected.ties = {choice.ids};
    warn("it is not split, since it " + *check);
  } else if (program.may_tear_down_suites()) {
    for (auto& [name, ids] : choice.suites) choice.collected.ties.push_back(std::move(ids));
    warn("it is split only between its suites, since a suite may have a tear-down");
  }
}

std::vector<ListEntry> entries_for(const Strings& ids, const Choice& choice) {
  const ListEntry lost{.settled =
                           error_result(error_type::not_run, "a new process did not list this test again")};
  std::vector<ListEntry> entries;
  entries.reserve(ids.size());
  for (const std::string& id : ids) {
    const auto found = choice.entries.find(id);
    entries.push_back(found != choice.entries.end() ? found->second : lost);
  }
  return entries;
}

ExitStatus serve_native_job() {
  LineBuffer lines;
  const WorkerRequest request = decode_request(hear_agent(lines));
  if (request.rank) use_rank_log(request);
  const std::unique_ptr<TestProgram> program =
      request.task == Task::catch2 ? catch2_runner(request) : gtest_runner(request);
  auto tests = list_tests(request, *program);
  if (!tests) {
    tell_agent(event::SessionEnded{});
    return {};
  }
  if (tests->empty())
    tell_agent(event::Warning{fmt::format("the program lists no {} case", program->framework())});

  Choice choice = choose_tests(request, std::move(*tests));
  tie_what_is_judged_together(request, *program, choice);
  tell_agent(choice.collected);
  Strings ids = request.scope == msg::Scope::all ? choice.ids : request.tests;
  if (request.scope == msg::Scope::ask) ids = decode_select(hear_agent(lines)).tests;
  const auto tell_and_keep_step = [&](const WorkerEvent& event) {
    tell_agent(event);
    if (request.rank &&
        (std::holds_alternative<event::ListFixed>(event) || std::holds_alternative<event::TestEnded>(event)))
      hear_agent(lines);
  };
  const ExitStatus status = TestList(request, *program, entries_for(ids, choice), tell_and_keep_step).run();
  if (request.rank) leave_last_word(request, status);
  return status;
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

int native_worker_main() {
  std::signal(dump_signal, SIG_IGN);
  for (const int fd : {channel_fd, tokens_fd}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  try {
    return end_like(serve_native_job());
  } catch (const Error& error) {
    fmt::print(stderr, "coord-agent: {}\n", error.what());
    return 1;
  }
}

}  // namespace coord::runners
