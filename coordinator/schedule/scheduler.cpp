#include "coordinator/schedule/scheduler.hpp"

#include <algorithm>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {

Scheduler::Scheduler(const RunRecord& run, Sink& sink, std::vector<Estimate> estimates, Policy policy)
    : state_(run, sink, std::move(estimates)),
      recorder_(run, sink, policy.repeat),
      limits_(run, policy.max_failures) {
  if (state_.has_gpus) restart_on_gpus();
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (run.jobs[job].ended || state_.jobs[job].waiting > 0 || rule_parts_.holds(job)) continue;
    for (WorkItem& item : recorder_.open_items(job)) state_.enqueue(std::move(item));
    wind_up(job, run.latest);
  }
  order_.groups().on_resumed();
}

void Scheduler::add_node(NodeId node, double speed) {
  const event::NodeJoined& joined = state_.run.nodes.at(node).joined;
  state_.pool.add(node, joined.offer, joined.facts);
  gpu_health_.on_node_added(node);
  order_.groups().on_node_added();
  speeds_[node] = speed;
  if (!joined.offer.devices.empty() && !std::exchange(state_.has_gpus, true)) restart_on_gpus();
}

/// Without a GPU a file may collect other tests, skip them, or quietly test the CPU, so nothing of it stays.
void Scheduler::restart_on_gpus() {
  const RunRecord& run = state_.run;
  const auto on_cpu = [&](AttemptId id) { return run.attempts.at(id).started.lease.devices.empty(); };
  std::set<JobId> again;
  for (JobId job = 0; job < run.jobs.size(); ++job) {
    if (run.plan.jobs[job].needs.gpus != GpuCount::automatic) continue;
    state_.read_job(job);
    const bool begun =
        !state_.jobs[job].attempts.empty() || std::ranges::any_of(run.jobs[job].attempts, on_cpu);
    if (begun && !sessions_.holds(job) && !limits_.stop(job)) again.insert(job);
  }
  for (const Job& job : run.plan.jobs) {
    for (const JobId other : job.joined.value_or(std::vector<JobId>{})) again.erase(other);
  }
  order_.restart(again);
  for (WorkItem& item : state_.dequeue_all()) {
    if (!again.contains(item.job)) state_.enqueue(std::move(item));
  }
  for (auto attempt = state_.attempts.rbegin(); attempt != state_.attempts.rend(); ++attempt) {
    if (again.contains(attempt->second.job)) state_.discard(attempt->second);
  }
  for (const JobId job : again) {
    for (const JobId part : rule_parts_.spared_by(job)) {
      recorder_.restart(part);
      state_.enqueue({.job = part});
    }
    for (const AttemptId id : state_.jobs[job].attempts) splitter_.on_gone(state_.attempts.at(id), id);
    recorder_.restart(job);
    state_.jobs[job].tied.clear();
    state_.jobs[job].unassigned = {};
    state_.enqueue({.job = job});
  }
  if (again.empty()) return;
  state_.sink.emit(event::Warning{
      .text = fmt::format("an agent with GPUs has joined, so what had run on CPUs runs again: {}",
                          counted(again.size(), "job"))});
}

void Scheduler::remove_node(NodeId node, AttemptEnd how, Seconds now) {
  // Otherwise a test that outlasts every allocation would be given new ones for ever.
  if (state_.end_times.has_run_out(node, now)) how = AttemptEnd::lost;
  state_.pool.remove(node);
  gpu_health_.on_node_removed(node);
  speeds_.erase(node);
  std::vector<AttemptId> there;
  for (const auto& [id, attempt] : state_.attempts) {
    if (attempt.is_open_on(node)) there.push_back(id);
  }
  for (const AttemptId id : there) end_on_node(state_.attempts.at(id), node, how, {}, now);
  order_.groups().on_node_removed(node);
}

void Scheduler::enforce_limit(JobId job, Seconds now) {
  if (!limits_.on_failure(job)) return;
  for (auto attempt = state_.attempts.rbegin(); attempt != state_.attempts.rend(); ++attempt) {
    if (limits_.stop(attempt->second.job)) state_.withdraw(attempt->second);
  }
  std::set<JobId> stopped;
  for (WorkItem& item : state_.dequeue_all()) {
    if (limits_.stop(item.job)) stopped.insert(item.job);
    enqueue(std::move(item), now);
  }
  for (const JobId each : stopped) wind_up(each, now);
}

void Scheduler::enqueue(WorkItem item, Seconds now) {
  if (!limits_.stop(item.job)) return state_.enqueue(std::move(item));
  splitter_.on_gone(item);
  recorder_.abandon(item, skipped_result("not run: its arguments stop it at a limit of failures"), now);
}

void Scheduler::wind_up(JobId job, Seconds now) {
  const SchedulerState::JobState& job_state = state_.jobs[job];
  if (job_state.waiting > 0 || !job_state.attempts.empty() || sessions_.holds(job)) return;
  rule_parts_.on_untold(job);
  const Divisible divisible = job_state.splittable ? Divisible::yes : Divisible::no;
  for (WorkItem& item : recorder_.last_items(job, divisible)) enqueue(std::move(item), now);
  state_.end_if_done(job);
}

void Scheduler::close(AttemptId id, AttemptEnd how, Usage usage, Seconds now) {
  Attempt attempt = state_.remove(id);
  splitter_.on_gone(attempt, id);
  const bool counts =
      attempt.started() && !attempt.reset && !attempt.cut_short && !attempt.is<role::Discard>();
  if (how == AttemptEnd::ran && !counts) how = AttemptEnd::interrupted;
  if ((how == AttemptEnd::ran || attempt.cut_short) && attempt.purpose == Purpose::steal &&
      !attempt.collected())
    state_.jobs[attempt.job].splittable = false;

  auto sharing = state_.sharing.on_closed(attempt, how == AttemptEnd::ran, now);

  auto* starting = std::get_if<phase::Starting>(&attempt.phase);
  if (counts && starting != nullptr && !starting->ties.empty() && attempt.purpose != Purpose::steal &&
      attempt.tests.empty()) {
    sessions_.hold(attempt.job, std::move(starting->ties));
    rule_parts_.on_untold(attempt.job);
  } else if (!reached_failure_limit() || attempt.done > 0) {
    for (WorkItem& item : recorder_.close(attempt, how, now)) enqueue(std::move(item), now);
  }
  if (auto stranded = splitter_.take_stranded(attempt.job); stranded && !reached_failure_limit())
    enqueue(std::move(*stranded), now);
  state_.sink.emit(
      event::AttemptEnded{id, now, std::move(usage), how != AttemptEnd::ran, std::move(sharing)});
  if (how == AttemptEnd::ran) {
    const Seconds took = now - state_.run.attempts.at(id).started.at;
    lookahead_.on_job_ran(attempt, took);
    gathering_.on_job_ran(attempt, took);
  }
  if (state_.stopped || reached_failure_limit()) return;
  gpu_health_.on_closed(attempt, how, now);
  order_.groups().on_closed(attempt, how);
  enforce_limit(attempt.job, now);
  wind_up(attempt.job, now);
}

void Scheduler::advance(Seconds now) {
  if (reached_failure_limit()) stop();
  if (state_.stopped) return;
  if (state_.pool.has_free_slot()) takers_.review(now);
  do {
    place_backlog(now);
  } while (enqueue_jobs(rule_parts_.take_due(), now));
  if (sessions_.release()) place_backlog(now);
  if (stranded() && gpu_health_.drop_cross_checks()) place_backlog(now);
  if (stranded()) {
    order_.groups().on_stranded();
    place_backlog(now);
  }
  if (splitter_.serve(now)) place_backlog(now);
  lookahead_.advance(now);
  if (gathering_.welcomes_takers()) gathering_.release();
  if (state_.pool.has_free_slot()) takers_.steal(now);
}

bool Scheduler::enqueue_jobs(const std::vector<JobId>& jobs, Seconds now) {
  for (const JobId job : jobs) {
    enqueue({.job = job}, now);
    wind_up(job, now);
  }
  return !jobs.empty();
}

void Scheduler::place_backlog(Seconds now) {
  order_.release(now);
  // Shared GPUs nearly always have a free slot, so it takes a long search to see that nothing fits.
  const auto changes = [this] { return state_.pool.changes() + state_.backlog.pushed(); };
  const bool time_matters = state_.end_times.any() || gathering_.reserves();
  if (state_.pool.shares_gpus() && !time_matters && changes() == changes_when_placed_) return;
  while (place_one(now) || gathering_.backfill(now)) {
  }
  changes_when_placed_ = changes();
}

/// Starts the most urgent work item that fits. The first wide one that does not fit reserves a machine.
bool Scheduler::place_one(Seconds now) {
  state_.pool.cancel_reservation();
  gathering_.release();
  std::optional<NodeId> reserved;
  for (const auto* line : state_.backlog.by_priority()) {
    const Needs& needs = state_.needs_at(line->first.needs);
    if (needs.nodes > 1) {
      if (gathering_.start(line->first, now)) return true;
      if (!reserved && !gathering_.reserves()) gathering_.reserve(line->first, now);
      continue;
    }
    const auto place = state_.find_place(*line, now);
    if (!place) {
      if (!reserved && !gathering_.reserves() && is_wide(needs)) {
        reserved = state_.pool.reserve(needs, line->first.avoid, last_reserved_,
                                       state_.end_times.needed_until(line->second.begin()->second, now));
      }
      if (reserved) last_reserved_ = reserved;
      state_.pool.reserve_gpu(needs, line->first.avoid);
      continue;
    }
    if (!reserved && is_wide(needs)) last_reserved_.reset();
    WorkItem item = state_.dequeue(line->first, *place, now);
    if (item.purpose == Purpose::steal &&
        (state_.find(item.giver) == nullptr || !state_.jobs[item.job].splittable)) {
      splitter_.on_gone(item);
      wind_up(item.job, now);
    } else if (Attempt& attempt = state_.assign(std::move(item), *place, now);
               attempt.purpose == Purpose::first) {
      takers_.divide(attempt, now);
    }
    return true;
  }
  return false;
}

void Scheduler::stop() {
  if (std::exchange(state_.stopped, true)) return;
  // Newest first, or a job that was sent ahead would start in the place of the one before it.
  for (auto attempt = state_.attempts.rbegin(); attempt != state_.attempts.rend(); ++attempt)
    state_.withdraw(attempt->second);
}

void Scheduler::give_up(Seconds now, const WhySkipped& why_skipped, const std::vector<Offer>& offers) {
  const std::vector<WorkItem> items = state_.dequeue_all();
  std::set<JobId> jobs;
  for (const WorkItem& item : items) {
    recorder_.abandon(item, result_of_stranded(state_, item, why_skipped, offers), now);
    jobs.insert(item.job);
  }
  for (const JobId job : jobs) state_.end_if_done(job);
  for (const JobId job : jobs) rule_parts_.on_untold(job);
}

Seconds Scheduler::forecast(Seconds now) const {
  Seconds work = state_.backlog.work() + state_.work_under_way(now);
  for (const SchedulerState::JobState& job : state_.jobs)
    work += job.held.empty() ? Seconds() : job.pace.expected();
  Seconds longest_whole{};
  double speed = 0;
  for (const auto& [id, attempt] : state_.attempts) {
    const SchedulerState::JobState& job = state_.jobs[attempt.job];
    if (!job.splittable) longest_whole = std::max(longest_whole, time_left(attempt, job.pace, now));
    if (!attempt.leader) speed += speeds_.at(attempt.place.node);
  }
  return speed > 0 ? std::max(work / speed, longest_whole) : work;
}

Strings Scheduler::why_waiting() const { return explain_backlog(state_, last_reserved_); }

}  // namespace coord::schedule
