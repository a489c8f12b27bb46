#include "coordinator/schedule/node_needs.hpp"

#include <algorithm>
#include <set>

#include "coordinator/schedule/absent_node.hpp"
#include "coordinator/schedule/gpu_health.hpp"
#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {
namespace {

/// Less work than this is done before a new allocation could have been prepared.
constexpr Seconds worth_a_node{60};

/// Whether more processes than its own may come to share the attempt's tests.
bool may_spread(const Attempt& attempt, const SchedulerState& state, Comeback comeback, Seconds now) {
  const Job& job = state.run.plan.jobs[attempt.job];
  const SchedulerState::JobState& job_state = state.jobs[attempt.job];
  const Pace& pace = job_state.pace;
  if (job.isolate == Isolate::test && job.launch.collects())
    return attempt.collected() ? attempt.tests.size() > 1 : attempt.tests.size() != 1;
  if (!job_state.splittable) return false;
  if (!attempt.has_begun() && job_state.unassigned.size() == 0)
    return (attempt.tests.empty() || has_tail(attempt)) &&
           (!pace.known() || pace.expected() >= job.split_over);
  // Without history, the first few tests say little about the rest.
  const bool unmeasured =
      !pace.known() &&
      (comeback == Comeback::quick ? attempt.done == 0 : 2 * attempt.done < attempt.tests.size());
  return (unmeasured || gain_from_taker(attempt, state, now) > Seconds(0)) &&
         has_tests_to_spare(attempt, state, now);
}

/// Whether a failure of the attempt would be tried in another place: as a retry, or to judge its GPU.
bool may_run_elsewhere(const Attempt& attempt, const RunRecord& run) {
  if (!attempt.place.lease.devices.empty() && run.counts.red() > 0) return true;
  std::ptrdiff_t used = attempt.purpose == Purpose::retry ? 1 : 0;
  if (used > 0 && attempt.tests.size() == 1 && attempt.done == 0) {
    const CaseRecord& test = run.jobs[attempt.job].cases[attempt.tests.front()];
    used = std::ranges::count_if(test.tries, [](const Try& one) { return is_red(one.result.outcome); }) -
           test.excused;
  }
  return run.plan.jobs[attempt.job].retries > used || !attempt.to_retry.empty();
}

/// Such a GPU is used again by jobs that fit nowhere else.
bool has_retired_suspect(const RunRecord& run, NodeId node) {
  const Offer& offer = run.nodes.at(node).joined.offer;
  return std::ranges::any_of(offer.devices, [&](const Device& device) {
    const event::Fault* fault = retirement_of(run, offer, device);
    return fault != nullptr && fault->by_suspicion;
  });
}

bool suits_waiting_work(const SchedulerState& state, NodeId node, Seconds now) {
  return std::ranges::any_of(state.backlog.lines(), [&](const auto& line) {
    const Needs& needs = state.needs_at(line.first.needs);
    if (!state.pool.suits(node, needs))
      return has_retired_suspect(state.run, node) && !state.pool.could_fit_present_nodes(needs);
    return needs.nodes > 1 || std::ranges::any_of(line.second, [&](const auto& entry) {
             return state.end_times.allows(entry.second, node, now);
           });
  });
}

/// Of jobs that wait for others.
bool suits_held_work(const SchedulerState& state, NodeId node) {
  return std::ranges::any_of(state.jobs, [&](const SchedulerState::JobState& job) {
    return !job.held.empty() && state.pool.suits(node, state.needs_at(job.needs));
  });
}

}  // namespace

bool NodeNeeds::is_at_work(NodeId node) const {
  return std::ranges::any_of(state_.attempts, [&](const auto& entry) {
    return entry.second.place.node == node || std::ranges::count(entry.second.peers, node, &Place::node) > 0;
  });
}

std::vector<NodeId> NodeNeeds::unneeded(Seconds now, Comeback comeback) const {
  // What a session needs is known only once it has all its files.
  if (state_.stopped || sessions_.holds_any()) return {};
  const Pool& pool = state_.pool;
  std::set<NodeId> kept;
  for (const auto& [id, attempt] : state_.attempts) {
    kept.insert(attempt.place.node);
    for (const Place& peer : attempt.peers) kept.insert(peer.node);
  }
  std::vector<NodeId> idle = pool.present_nodes();
  std::erase_if(idle, [&](NodeId node) { return kept.contains(node); });
  const auto keep_if = [&](const auto& is_needed) {
    std::erase_if(idle, [&](NodeId node) { return is_needed(node) && kept.insert(node).second; });
  };

  keep_if([&](NodeId node) { return suits_waiting_work(state_, node, now); });
  keep_if([&](NodeId node) { return !state_.attempts.empty() && suits_held_work(state_, node); });
  for (const auto& [id, attempt] : state_.attempts) {
    if (idle.empty()) return {};
    // What was sent ahead to a busy slot is recalled for an idle one.
    if (!attempt.leader && !may_spread(attempt, state_, comeback, now)) continue;
    const Needs& needs = state_.needs_of(attempt.job);
    const WorkItem part{.job = attempt.job, .purpose = Purpose::steal, .giver = id};
    keep_if([&](NodeId node) { return pool.suits(node, needs) && state_.end_times.allows(part, node, now); });
  }
  // One other place does for all retries, and the smallest costs least.
  std::ranges::stable_sort(idle, {}, [&](NodeId node) {
    return std::pair(state_.run.nodes.at(node).joined.offer.devices.size(), -pool.end_of(node));
  });
  for (const auto& [id, attempt] : state_.attempts) {
    if (idle.empty() || !may_run_elsewhere(attempt, state_.run)) continue;
    const Needs& needs = state_.needs_of(attempt.job);
    const Resources failed_on = attempt.place.resources();
    const auto is_other_place = [&](NodeId node) { return pool.suits(node, needs, failed_on); };
    if (std::ranges::any_of(kept, is_other_place)) continue;
    const auto other = std::ranges::find_if(idle, is_other_place);
    if (other != idle.end()) keep_if([chosen = *other](NodeId node) { return node == chosen; });
  }
  // Where nothing runs and nothing fits, one node stays unless a new allocation would do better.
  const auto would_help_anew = [&](NodeId node) { return misses(node, now); };
  if (kept.empty() && !idle.empty() && std::ranges::none_of(idle, would_help_anew)) idle.pop_back();
  return idle;
}

bool NodeNeeds::misses(NodeId node, Seconds now) const {
  if (state_.stopped) return false;
  const Pool& pool = state_.pool;
  Seconds work{};
  for (const auto& [key, line] : state_.backlog.lines()) {
    const Needs& needs = state_.needs_at(key.needs);
    if (!pool.suits(node, needs)) continue;
    if (needs.nodes > 1 && !pool.could_fit_present_nodes(needs) && pool.could_fit_later(needs)) return true;
    const Seconds latest_end = pool.latest_end(needs);
    for (const auto& [priority, item] : line) {
      if (!state_.end_times.would_allow_anew(item, node, now)) continue;
      work += priority.work;
      if (work > worth_a_node || latest_end == -never ||
          latest_end < state_.end_times.needed_until(item, now))
        return true;
    }
  }
  return std::ranges::any_of(state_.attempts, [&](const auto& entry) {
    const Attempt& giver = entry.second;
    const SchedulerState::JobState& job = state_.jobs[giver.job];
    return job.splittable && gain_from_taker(giver, state_, now) > worth_a_node &&
           pool.suits(node, state_.needs_of(giver.job)) && has_tests_to_spare(giver, state_, now) &&
           state_.end_times.would_allow_anew({.job = giver.job, .purpose = Purpose::steal, .giver = giver.id},
                                             node, now);
  });
}

bool NodeNeeds::could_go_on_later() const {
  return std::ranges::any_of(state_.backlog.lines(), [&](const auto& line) {
    return state_.pool.could_fit_later(state_.needs_at(line.first.needs));
  });
}

bool NodeNeeds::has_work_for(const Offer& offer, Seconds time_to_join, Seconds now) const {
  const AbsentNode node(state_.run, offer);
  const auto waits = [&](const auto& line) { return node.may_fit(state_.needs_at(line.first.needs)); };
  const auto could_share = [&](const auto& entry) {
    const Attempt& giver = entry.second;
    const SchedulerState::JobState& job = state_.jobs[giver.job];
    if (giver.leader) return node.may_fit(state_.needs_of(giver.job));  // It can still be recalled.
    return job.splittable && gain_from_taker(giver, state_, now) > time_to_join &&
           node.may_fit(state_.needs_of(giver.job)) && has_tests_to_spare(giver, state_, now);
  };
  return std::ranges::any_of(state_.backlog.lines(), waits) ||
         std::ranges::any_of(state_.attempts, could_share);
}

bool NodeNeeds::has_work_only_for(const Offer& offer) const {
  const AbsentNode node(state_.run, offer);
  return std::ranges::any_of(state_.backlog.lines(), [&](const auto& line) {
    const Needs& needs = state_.needs_at(line.first.needs);
    // The agent would take another's place, so the run would have no more than now.
    return !state_.pool.could_fit_present_nodes(needs) &&
           needs.nodes <= std::max<long>(std::ssize(state_.pool.present_nodes()), 1) && node.may_fit(needs);
  });
}

bool NodeNeeds::lacks_gpus() const {
  const auto is_automatic = [](const Job& job) { return job.needs.gpus == GpuCount::automatic; };
  return !state_.has_gpus && std::ranges::any_of(state_.run.plan.jobs, is_automatic);
}

}  // namespace coord::schedule
