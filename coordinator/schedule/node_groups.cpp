#include "coordinator/schedule/node_groups.hpp"

#include <algorithm>
#include <utility>

#include "common/model/job_links.hpp"

namespace coord::schedule {

NodeGroups::NodeGroups(SchedulerState& state) : state_(state) {
  for (std::vector<JobId>& members : jobs_on_one_node(state.run.plan.jobs)) {
    for (const JobId job : members) group_numbers_[job] = groups_.size();
    groups_.push_back({.members = std::move(members)});
  }
}

NodeGroups::Group* NodeGroups::group_of(JobId job) {
  const auto found = group_numbers_.find(job);
  return found == group_numbers_.end() ? nullptr : &groups_[found->second];
}

std::optional<std::vector<NodeId>> NodeGroups::admit(JobId job) {
  Group* group = group_of(job);
  if (group == nullptr) return std::vector<NodeId>{};
  if (group->home) return std::vector{*group->home};
  if (group->first && is_under_way(*group->first)) {
    group->waiting.insert(job);
    return std::nullopt;
  }
  group->first = job;
  return best_homes(*group, job);
}

/// Those that suit most of the work that is left. None if all are as good.
std::vector<NodeId> NodeGroups::best_homes(const Group& group, JobId first) const {
  std::map<std::size_t, int> jobs_by_needs;
  for (const JobId job : group.members) jobs_by_needs[state_.jobs[job].needs] += state_.is_idle(job) ? 0 : 1;
  if (jobs_by_needs.size() == 1) return {};
  std::map<NodeId, int> suited;
  for (const auto& [needs, count] : jobs_by_needs) {
    for (const NodeId node : state_.pool.nodes_for(state_.needs_at(needs))) suited[node] += count;
  }
  const std::vector<NodeId> possible = state_.pool.nodes_for(state_.needs_of(first));
  int most = 0;
  for (const NodeId node : possible) most = std::max(most, suited[node]);
  std::vector<NodeId> best = possible;
  return std::erase_if(best, [&](NodeId node) { return suited[node] < most; }) > 0 ? best
                                                                                   : std::vector<NodeId>{};
}

void NodeGroups::on_resumed() {
  std::vector<JobId> ordered;
  for (JobId job = 0; job < state_.jobs.size(); ++job) {
    if (state_.is_ordered(job)) ordered.push_back(job);
  }
  repeat_sources(std::move(ordered));
}

void NodeGroups::on_node_added() {
  is_stale_ = true;
  if (++nodes_ != 2) return;
  constexpr std::size_t worth_a_word = 10;
  for (const Group& group : groups_) {
    if (group.members.size() < worth_a_word || group.members.size() * 2 <= state_.jobs.size()) continue;
    const JobId hub =
        std::ranges::max(group.members, {}, [&](JobId job) { return state_.jobs[job].successors.size(); });
    state_.sink.emit(event::Warning{
        .text = fmt::format(
            "{} of {} tests run on one node, since they may need files from {}. If they do not, or "
            "all nodes share those files, give that test `same_node = false`",
            group.members.size(), state_.jobs.size(), state_.run.plan.jobs[hub].label())});
  }
}

void NodeGroups::on_node_removed(NodeId node) {
  is_stale_ = true;
  for (Group& group : groups_) {
    if (group.home != node) continue;
    ++group.homes_lost;
    move(group, std::nullopt);
  }
}

void NodeGroups::on_started(const Attempt& attempt) {
  Group* group = group_of(attempt.job);
  if (group == nullptr || group->home || attempt.is<role::Discard>()) return;
  group->home = attempt.place.node;
  wake(*group);
}

void NodeGroups::on_closed(const Attempt& attempt, AttemptEnd how) {
  const bool is_progress = how == AttemptEnd::ran && owed_.erase(attempt.job) == 0;
  if (Group* group = group_of(attempt.job); group != nullptr && is_progress) group->homes_lost = 0;
  if (state_.is_ordered(attempt.job)) state_.to_review.insert(attempt.job);
}

bool NodeGroups::is_given_up(JobId job) const {
  const auto found = group_numbers_.find(job);
  return found != group_numbers_.end() && groups_[found->second].homes_lost >= most_homes_lost;
}

void NodeGroups::wake_after(JobId job) {
  if (Group* group = group_of(job); group != nullptr && group->first == job && !is_under_way(job))
    wake(*group);
}

/// In the backlog, or at an agent.
bool NodeGroups::is_under_way(JobId job) const {
  const SchedulerState::JobState& state = state_.jobs[job];
  return state.waiting > std::ssize(state.held) || !state.attempts.empty();
}

void NodeGroups::wake(Group& group) { state_.to_review.merge(std::exchange(group.waiting, {})); }

void NodeGroups::on_stranded() {
  is_stale_ = true;
  for (Group& group : groups_) {
    // Members that fit only different nodes could otherwise send it back and forth.
    if (!group.home || group.moves == 2 * group.members.size()) continue;
    for (const JobId job : group.members) {
      const auto home = is_under_way(job) ? other_home_for(job) : std::nullopt;
      if (!home) continue;
      ++group.moves;
      move(group, home);
      break;
    }
  }
}

std::optional<NodeId> NodeGroups::other_home_for(JobId job) const {
  std::vector<NodeId> nodes = state_.pool.nodes_for(state_.needs_of(job));
  if (std::ranges::count(nodes, groups_[group_numbers_.at(job)].home) > 0) return std::nullopt;
  for (const JobId source : with_sources({job})) {
    if (!has_run(source)) continue;
    const std::vector<NodeId> own = state_.pool.nodes_for(state_.needs_of(source));
    std::erase_if(nodes, [&](NodeId node) { return std::ranges::count(own, node) == 0; });
  }
  return nodes.empty() ? std::nullopt : std::optional(nodes.front());
}

void NodeGroups::forget(JobId job) {
  owed_.erase(job);
  if (Group* group = group_of(job)) group->home.reset();
}

bool NodeGroups::has_run(JobId job) const {
  return std::ranges::any_of(state_.run.jobs[job].attempts, [&](AttemptId id) {
    const auto& ended = state_.run.attempts.at(id).ended;
    return ended && !ended->interrupted;
  });
}

std::vector<JobId> NodeGroups::clean_ups_of(JobId job) const {
  const auto undoes_it = [&](const Predecessor& link) { return link.job == job && link.cleans_up; };
  std::vector<JobId> clean_ups = state_.jobs[job].successors;
  std::erase_if(clean_ups, [&](JobId later) {
    return std::ranges::none_of(state_.run.plan.jobs[later].after, undoes_it);
  });
  return clean_ups;
}

/// Adds the jobs whose files they need, their set-ups that have been undone, and the clean-ups of all of
/// those.
std::set<JobId> NodeGroups::with_sources(std::vector<JobId> jobs) const {
  const auto has_begun = [&](JobId job) { return !state_.run.jobs[job].attempts.empty(); };
  std::map<JobId, bool> undone;
  const auto is_undone = [&](JobId job) {
    const auto [known, is_new] = undone.try_emplace(job);
    if (is_new) known->second = std::ranges::any_of(clean_ups_of(job), has_begun);
    return known->second;
  };
  std::set<JobId> found;
  while (!jobs.empty()) {
    const JobId job = jobs.back();
    jobs.pop_back();
    if (!found.insert(job).second) continue;
    for (const Predecessor& earlier : state_.run.plan.jobs[job].after) {
      if (earlier.uses_files || (earlier.must_pass && is_undone(earlier.job))) jobs.push_back(earlier.job);
    }
    std::ranges::copy(clean_ups_of(job), std::back_inserter(jobs));
  }
  return found;
}

void NodeGroups::move(Group& group, std::optional<NodeId> home) {
  group.home = home;
  repeat_sources(group.members);
}

/// Those of the jobs that have work left. A repetition changes an outcome only if it fails where the job had
/// passed.
void NodeGroups::repeat_sources(std::vector<JobId> jobs) {
  std::erase_if(jobs, [&](JobId job) { return state_.is_idle(job); });
  for (const JobId job : with_sources(std::move(jobs))) {
    if (!has_run(job)) continue;
    owed_.insert(job);
    if (state_.is_idle(job)) state_.enqueue({job, Purpose::repeat});
  }
}

void NodeGroups::refresh() {
  if (!std::exchange(is_stale_, false) || groups_.empty()) return;
  for (WorkItem& item : state_.dequeue_all()) state_.enqueue(std::move(item));
}

}  // namespace coord::schedule
