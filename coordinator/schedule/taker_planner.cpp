#include "coordinator/schedule/taker_planner.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <set>

namespace coord::schedule {
namespace {

/// An outlook and a review each go through all the work that is left.
constexpr Seconds outlook_lifetime{1};

/// The first tests often pay for what all of them use, and say little about the rest.
bool has_shown_its_speed(const Job& job, const Pace& pace) {
  return pace.seen_tests() >= 3 && pace.seen_time() >= job.split_over / 2;
}

/// How many more processes would have to start now for the load to be done by `end`.
double takers_needed(const JobLoad& load, Seconds end, Seconds startup) {
  const Seconds excess = load.work - load.processes * end - std::max(startup / 10, end / 100);
  return std::max(std::ceil(excess / (end - startup)), 0.0);
}

std::set<JobId> running_jobs(const SchedulerState& state) {
  std::set<JobId> jobs;
  for (const auto& [id, attempt] : state.attempts) jobs.insert(attempt.job);
  return jobs;
}

}  // namespace

void TakerPlanner::divide(Attempt& first, Seconds now) {
  const SchedulerState::JobState& job = state_.jobs[first.job];
  if (job.splittable && job.pace.known() && job.pace.expected() >= state_.run.plan.jobs[first.job].split_over)
    queue_takers(first.job, now);
}

void TakerPlanner::review(Seconds now) {
  if (now < next_review_ || state_.backlog.empty()) return;
  next_review_ = now + outlook_lifetime;
  for (const JobId id : running_jobs(state_)) {
    const SchedulerState::JobState& job = state_.jobs[id];
    if (!job.splittable || !state_.run.jobs[id].digest) continue;
    const Job& planned = state_.run.plan.jobs[id];
    const bool is_long = job.pace.known() && job.pace.expected() >= planned.split_over;
    if ((is_long || has_shown_its_speed(planned, job.pace)) && !outlook_for(id, now).is_guess)
      queue_takers(id, now);
  }
}

/// A taker that the job needs for only a while starts as late as it can. Short files fill its slot until
/// then, and the job's processes all end with the run, which short files could not bring about as exactly.
void TakerPlanner::queue_takers(JobId job, Seconds now) {
  const Outlook& outlook = outlook_for(job, now);
  const Seconds startup = state_.startup_of(job);
  JobLoad load = load_of(state_, job, now);
  const bool is_collected = state_.run.jobs[job].digest.has_value();
  if (!is_collected) load.work += startup - state_.jobs[job].pace.startup();
  Seconds run_left = outlook.time_left - (now - outlook.as_of);
  // Until a process has started, the outlook lacks all starts. A taker can still be added, but not taken
  // back.
  if (startup == Seconds(0) && !outlook.has_spare_slots) run_left *= 1.25;
  // The last whole files end up to a start apart, so the job leaves them some room.
  const Seconds end = end_for(job, run_left + startup / 3);
  double needed = takers_needed(load, end, startup);
  if (!outlook.is_guess && !outlook.has_spare_slots) {
    const Seconds early = std::max(startup, outlook.slot_wait);
    needed = std::min(needed, (load.work - load.processes * end + early) / (end - startup));
  }
  int count = static_cast<int>(std::clamp(needed, 0.0, std::max(outlook.slots - load.processes, 0) * 1.0));
  if (count > 0 && is_collected) {
    if (gain_from_taker(load, state_.run.plan.jobs[job], state_.jobs[job].pace) == Seconds(0)) return;
    count = std::min(count, static_cast<int>(load.movable / (end - startup)) + 1);
  }
  for (; count > 0; --count) {
    Attempt* giver = giver_of(job, now);
    if (giver == nullptr) return;
    WorkItem item{.job = job, .purpose = Purpose::steal};
    state_.attach(item, giver);
    state_.enqueue(std::move(item));
  }
}

Seconds TakerPlanner::end_for(JobId job, Seconds time_left) const {
  // While other jobs wait, a taker must be worth its start-up.
  return std::max(
      {time_left, 1.5 * state_.startup_of(job), state_.run.plan.jobs[job].split_over / 2, Seconds(0.1)});
}

const TakerPlanner::Outlook& TakerPlanner::outlook_for(JobId job, Seconds now) {
  const auto [known, is_new] = outlooks_.try_emplace(state_.jobs[job].needs);
  if (is_new || now >= known->second.as_of + outlook_lifetime) known->second = work_out_outlook(job, now);
  return known->second;
}

TakerPlanner::Outlook TakerPlanner::work_out_outlook(JobId job, Seconds now) const {
  Seconds work = state_.backlog.work() + state_.work_under_way(now);
  std::vector<std::pair<JobId, JobLoad>> long_jobs;
  const auto note = [&](JobId id, const JobLoad& load) {
    if (state_.jobs[id].splittable && load.work >= state_.run.plan.jobs[id].split_over)
      long_jobs.emplace_back(id, load);
  };
  int guesses_over_half = 0;
  Seconds longest_waiting{};
  std::size_t processes = state_.attempts.size();
  for (const auto& [key, line] : state_.backlog.lines()) {
    processes += line.size();
    for (const auto& [priority, item] : line) {
      const Pace& pace = state_.jobs[item.job].pace;
      const Seconds startup = state_.startup_of(item.job);
      work += startup - pace.startup();
      longest_waiting = std::max(longest_waiting, priority.work);
      if (item.purpose != Purpose::first) continue;
      guesses_over_half += pace.known() ? -1 : 1;
      if (pace.known()) note(item.job, {.work = pace.expected() + startup, .processes = 1});
    }
  }
  for (const JobId id : running_jobs(state_)) note(id, load_of(state_, id, now));

  Outlook outlook{.as_of = now,
                  .slots = std::max(state_.pool.capacity(state_.needs_of(job)), 1),
                  .is_guess = guesses_over_half > 0};
  outlook.time_left = work / outlook.slots;
  outlook.has_spare_slots = std::cmp_less(processes, outlook.slots);
  outlook.slot_wait = 4 * longest_waiting / outlook.slots;
  // The takers that it takes to end by then add their own starts, and so allow for fewer.
  for (int round = 0; round < 3; ++round) {
    Seconds starts{};
    for (const auto& [id, load] : long_jobs) {
      const Seconds startup = state_.startup_of(id);
      starts +=
          std::min<double>(takers_needed(load, end_for(id, outlook.time_left), startup), outlook.slots) *
          startup;
    }
    const Seconds with_starts = (work + starts) / outlook.slots;
    outlook.time_left = round == 0 ? with_starts : (outlook.time_left + with_starts) / 2;
  }
  return outlook;
}

Attempt* TakerPlanner::giver_of(JobId job, Seconds now) {
  const SchedulerState::JobState& job_state = state_.jobs[job];
  Attempt* best = nullptr;
  Seconds best_share{-1};
  for (const AttemptId id : job_state.attempts) {
    Attempt& giver = state_.attempts.at(id);
    if (!giver.shares_job() || giver.is_new_taker()) continue;
    const Seconds share = time_left(giver, job_state.pace, now) / (giver.takers + 1);
    if (share <= best_share) continue;
    best_share = share;
    best = &giver;
  }
  return best;
}

void TakerPlanner::steal(Seconds now) {
  if (now < next_steal_) return;
  // A large run has an event every few milliseconds, and this goes through all of its attempts.
  const auto hundreds = state_.attempts.size() / 100;
  next_steal_ = now + Seconds(0.1) * std::min<double>(static_cast<double>(hundreds), 5);

  std::priority_queue<std::pair<Seconds, AttemptId>> givers;
  const auto consider = [&](const Attempt& giver) {
    const Seconds gain = gain_from_taker(giver, state_, now);
    if (gain > Seconds(0)) givers.emplace(gain, giver.id);
  };
  std::set<JobId> considered;  // Any one of the processes that continue stands for them all.
  for (const auto& [id, attempt] : state_.attempts) {
    if (state_.jobs[attempt.job].splittable &&
        (!attempt.may_continue || considered.insert(attempt.job).second))
      consider(attempt);
  }

  while (!givers.empty() && state_.pool.has_free_slot()) {
    Attempt& chosen = state_.attempts.at(givers.top().second);
    givers.pop();
    Attempt* giver = chosen.may_continue ? giver_of(chosen.job, now) : &chosen;
    if (giver == nullptr) continue;
    WorkItem item{.job = giver->job, .purpose = Purpose::steal, .avoid = giver->avoid, .giver = giver->id};
    const auto place =
        state_.pool.find(state_.needs_of(item.job), item.avoid, state_.end_times.needed_until(item, now));
    if (!place || !has_tests_to_spare(*giver, state_, now)) continue;
    item.giver.reset();
    state_.attach(item, giver);
    state_.assign(std::move(item), *place, now);
    consider(chosen);
  }
}

}  // namespace coord::schedule
