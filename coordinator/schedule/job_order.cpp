#include "coordinator/schedule/job_order.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {

void JobOrder::release(Seconds now) {
  groups_.refresh();
  while (!state_.to_review.empty()) {
    std::set<JobId> jobs = std::exchange(state_.to_review, {});
    for (const JobId job : std::set(jobs))
      jobs.insert(state_.jobs[job].successors.begin(), state_.jobs[job].successors.end());
    for (const JobId job : jobs) review(job, now);
  }
}

void JobOrder::review(JobId job, Seconds now) {
  groups_.wake_after(job);
  const auto has_ended = [&](const Predecessor& earlier) { return state_.is_idle(earlier.job); };
  if (state_.jobs[job].held.empty() || !std::ranges::all_of(state_.run.plan.jobs[job].after, has_ended))
    return;
  if (const auto obstacle = obstacle_to(job)) {
    for (const WorkItem& item : state_.take_held(job)) recorder_.abandon(item, *obstacle, now);
    return state_.end_if_done(job);
  }
  const auto nodes = groups_.admit(job);
  if (!nodes) return;
  for (WorkItem& item : state_.take_held(job)) {
    item.only_on = *nodes;
    state_.enqueue_now(std::move(item));
  }
}

std::optional<Result> JobOrder::obstacle_to(JobId job) const {
  if (groups_.is_given_up(job)) {
    return error_result(
        error_type::crash,
        fmt::format(
            "{} agents in a row were gone before it and the tests that it follows had run on one of them",
            NodeGroups::most_homes_lost));
  }
  for (const Predecessor& earlier : state_.run.plan.jobs[job].after) {
    const Job& other = state_.run.plan.jobs[earlier.job];
    if (earlier.must_pass && std::ranges::any_of(state_.run.jobs[earlier.job].cases, &CaseRecord::red))
      return error_result(error_type::not_run,
                          fmt::format("not run: its set-up {} did not pass", other.label()));
    if (earlier.uses_files && !earlier.cleans_up && groups_.is_owed(earlier.job)) {
      return error_result(
          error_type::not_run,
          fmt::format("not run: it needs what {} has left on another node, and that test could not run again",
                      other.label()));
    }
  }
  return std::nullopt;
}

void JobOrder::restart(std::set<JobId>& jobs) {
  for (std::vector<JobId> open(jobs.begin(), jobs.end()); !open.empty();) {
    const JobId job = open.back();
    open.pop_back();
    state_.take_held(job);
    groups_.forget(job);
    std::vector<JobId> linked = state_.jobs[job].successors;
    for (const Predecessor& earlier : state_.run.plan.jobs[job].after) linked.push_back(earlier.job);
    std::ranges::copy_if(linked, std::back_inserter(open),
                         [&](JobId other) { return jobs.insert(other).second; });
  }
}

}  // namespace coord::schedule
