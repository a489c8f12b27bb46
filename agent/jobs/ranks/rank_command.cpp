#include "agent/jobs/ranks/rank_command.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include "agent/jobs/ranks/local_ranks.hpp"
#include "agent/runners/gtest/program.hpp"
#include "agent/runners/gtest/shared_listing.hpp"
#include "common/base/error.hpp"

namespace coord::jobs::ranks {
namespace {

bool is_checker(const std::string& word) {
  const fs::path name = fs::path(word).filename();
  return name == "valgrind" || name == "compute-sanitizer" || name == "cuda-memcheck";
}

/// Lists a GoogleTest program under its wrapper, for all ranks: MPI lets each start only once. Returns how
/// many processes that were.
std::size_t list_for_ranks(AttemptPoller& poller, const msg::Assign& assign, const JobContext& job_context,
                           const fs::path& folder) {
  runners::GtestPort port;
  const runners::SharedListing listing(folder);
  const Fd printed(::open(listing.printed.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  process::Spawn spawn = job_context.spawn(job_context.start.command);
  spawn.command.insert(spawn.command.end(),
                       {"--gtest_list_tests", "--gtest_output=json:" + listing.report.string(), port.flag()});
  spawn.fds[STDOUT_FILENO] = printed.get();
  const runners::CommandEnd end = poller.run(std::move(spawn), assign.launch.timeouts.start);
  const std::size_t processes = port.count_connections();
  // One process is listed again by its worker, which then says what is wrong.
  const bool has_ranks = processes > 1 || assign.node_count > 1;
  if (!poller.cancelled() &&
      (!end.status || (has_ranks && !end.status->ok() && !fs::exists(listing.report)))) {
    throw Error("asked for --gtest_list_tests, the program {}",
                runners::describe_end(end, assign.launch.timeouts.start));
  }
  return processes;
}

}  // namespace

std::optional<Strings> rank_command(AttemptPoller& poller, const SlotContext& slot_context,
                                    const msg::Assign& assign, const JobContext& job_context,
                                    runners::WorkerRequest& request) {
  const JobStart& start = job_context.start;
  if (!assign.launch.collects()) return start.command;
  const fs::path socket = LocalRanks::socket_in(slot_context.folder());
  Strings words = start.wrapper;
  if (!is_native(assign.launch.runner)) {
    std::ranges::copy(slot_context.run().python.rank_command(start.python, socket),
                      std::back_inserter(words));
    return words;
  }
  if (assign.launch.runner != Runner::gtest) return std::nullopt;
  if (list_for_ranks(poller, assign, job_context, slot_context.folder()) < 2 && assign.node_count == 1)
    return std::nullopt;
  words.erase(std::ranges::find_if(words, is_checker), words.end());
  request.command.erase(request.command.begin(), request.command.begin() + std::ssize(words));
  words.insert(words.end(), {own_executable(), rank_role, socket});
  return words;
}

}  // namespace coord::jobs::ranks
