#include "coordinator/record/empty_job.hpp"

#include <algorithm>

namespace coord {
namespace {

bool is_narrowed(const Launch& launch) {
  return !launch.selection.all_of.empty() ||
         std::ranges::any_of(launch.extra_args, [](const std::string& word) {
           return word.starts_with("-k") || word.starts_with("-m");
         });
}

}  // namespace

bool had_nothing_to_run(const Job& job, const JobRecord& record) {
  // pytest fails a session without tests, whatever it has skipped on the way. A script decides for itself.
  const bool found_none = job.launch.collects() && record.collected_count == 0 &&
                          (job.launch.runner == Runner::pytest || is_narrowed(job.launch));
  return std::ranges::all_of(record.cases, [&](const CaseRecord& test) {
    const Result& result = test.result();
    if (result.outcome != Outcome::skipped) return false;
    if (result.type != skipped_result("").type) return found_none;
    return record.attempts.empty() && result.message.starts_with(no_agent_has);
  });
}

}  // namespace coord
