#include "coordinator/schedule/failure_limits.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {

void FailureLimits::on_collected(JobId job, const msg::Collected& collected) {
  if (collected.max_failures <= 0 || limit_of_.contains(job)) return;
  const Job& own = run_.plan.jobs[job];
  if (!own.has_own_args && !collected.limit_is_own) {
    if (run_limit_ == 0) run_limit_ = collected.max_failures;
    return;
  }
  Limit& limit = limits_.emplace_back(Limit{.failures = collected.max_failures});
  for (JobId other = 0; other < run_.jobs.size(); ++other) {
    const bool shares = !collected.limit_is_own && run_.plan.jobs[other].launch.args == own.launch.args;
    if ((other == job || shares) && limit_of_.emplace(other, limits_.size() - 1).second)
      limit.jobs.push_back(other);
  }
}

bool FailureLimits::on_failure(JobId job) {
  const auto found = limit_of_.find(job);
  if (found == limit_of_.end() || stop(job)) return false;
  const Limit& limit = limits_[found->second];
  std::ptrdiff_t failures = 0;
  for (const JobId each : limit.jobs)
    failures += std::ranges::count_if(
        run_.jobs[each].cases, [](const CaseRecord& test) { return test.red() && !test.quarantined(); });
  if (failures < limit.failures) return false;
  stopped_.insert(limit.jobs.begin(), limit.jobs.end());
  return true;
}

bool FailureLimits::stop_run() const {
  return run_limit_ > 0 && std::cmp_greater_equal(run_.counts.red(), run_limit_);
}

}  // namespace coord::schedule
