#include "coordinator/schedule/job_order.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {
namespace {

std::vector<JobId> linked_to(const SchedulerState& state, JobId job) {
  std::vector<JobId> linked = state.jobs[job].successors;
  for (const Predecessor& earlier : state.run.plan.jobs[job].after) linked.push_back(earlier.job);
  return linked;
}

/// A job that is repeated may find its successors under way, and must not run beside them either.
bool has_its_turn(const SchedulerState& state, JobId job) {
  const auto has_ended = [&](const Predecessor& earlier) { return state.is_idle(earlier.job); };
  const auto is_held_or_idle = [&](JobId later) {
    return state.jobs[later].attempts.empty() &&
           state.jobs[later].waiting == std::ssize(state.jobs[later].held);
  };
  return std::ranges::all_of(state.run.plan.jobs[job].after, has_ended) &&
         std::ranges::all_of(state.jobs[job].successors, is_held_or_idle);
}

}  // namespace

void JobOrder::release(Seconds now) {
  groups_.refresh();
  while (!state_.to_review.empty()) {
    std::set<JobId> jobs = std::exchange(state_.to_review, {});
    for (const JobId job : std::set(jobs))
      std::ranges::copy(linked_to(state_, job), std::inserter(jobs, jobs.end()));
    for (const JobId job : jobs) review(job, now);
  }
}

void JobOrder::review(JobId job, Seconds now) {
  groups_.wake_after(job);
  if (state_.jobs[job].held.empty() || !has_its_turn(state_, job)) return;
  if (const auto obstacle = obstacle_to(job)) {
    for (const WorkItem& item : state_.take_held(job)) {
      if (!state_.run.jobs[job].ended)
        recorder_.abandon(item, *obstacle, now);  // A repetition has its outcome.
    }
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
    std::ranges::copy_if(linked_to(state_, job), std::back_inserter(open),
                         [&](JobId other) { return jobs.insert(other).second; });
  }
}

}  // namespace coord::schedule
