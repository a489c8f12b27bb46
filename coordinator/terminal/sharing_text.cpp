#include "coordinator/terminal/sharing_text.hpp"

#include <set>

#include "coordinator/record/sharing_gain.hpp"

namespace coord::terminal {

std::string sharing_text(const RunRecord& run) {
  if (const auto gain = sharing_gain(run)) {
    return fmt::format("The GPUs had room for more workers: --slots-per-gpu auto would save about {}.\n",
                       format_duration(*gain));
  }
  std::set<JobId> jobs;
  for (const auto& [id, attempt] : run.attempts) {
    if (attempt.ended && attempt.ended->sharing && attempt.ended->sharing->runs_again)
      jobs.insert(attempt.started.job);
  }
  if (jobs.empty()) return {};
  return fmt::format("{} had a failure or a new skip on a shared GPU, which was tried again alone.\n",
                     counted(jobs.size(), "job"));
}

}  // namespace coord::terminal
