#include <memory>

#include "agent/jobs/attempt.hpp"
#include "agent/runners/ctest/judge.hpp"

namespace coord::jobs {

void Attempt::run_ctest(const JobContext& job_context) {
  const CtestTest& test = *launch_.ctest;
  if (auto result = runners::unstarted_ctest_result(test, run_.root, job_context.start.cwd)) {
    sweep(Leftovers::expected);
    return report_file(std::move(*result));
  }
  // The poller outlives this function, and reads its last output later.
  const auto judge = std::make_shared<runners::CtestJudge>(test, launch_.timeouts.test);
  poller_.tap([judge](std::string_view bytes) { return judge->on_output(bytes); });
  const Seconds started = poller_.now();
  runners::CommandEnd end = poller_.run(job_context.spawn(job_context.start.command), launch_.timeouts.test);
  // To CTest, a test lasts for as long as any of its processes can print.
  const bool is_held_open = end.status && !poller_.wait_for_end_of_log();
  if (end.status) end.duration = poller_.now() - started;
  if (is_held_open) end.status.reset();
  sweep(end.status ? Leftovers::unexpected : Leftovers::expected);
  if (!end.status && poller_.cancelled()) {
    finished_.ending = msg::Ending::interrupted;
    return;
  }
  poller_.drain_log();
  Result result = judge->verdict(end);
  if (is_held_open) result.message += ": it had exited, but a process of its own kept its output open";
  result.duration = end.duration;
  if (is_red(result.outcome) || run_.setup.keep_all_output) result.out = poller_.log().excerpt();
  report_file(std::move(result));
}

}  // namespace coord::jobs
