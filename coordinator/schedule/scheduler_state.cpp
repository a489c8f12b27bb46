#include "coordinator/schedule/scheduler_state.hpp"

#include <algorithm>
#include <utility>

#include "coordinator/schedule/leave_out.hpp"
#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {
namespace {

constexpr std::size_t servers_per_slot = 3;
constexpr std::size_t startups_remembered = 15;

template <class List>
std::size_t intern(List& known, typename List::value_type value) {
  const auto found = std::ranges::find(known, value);
  if (found != known.end()) return found - known.begin();
  known.push_back(std::move(value));
  return known.size() - 1;
}

Needs settled_needs(Needs needs, bool has_gpus) {
  // A rank that a neighbour starves holds up all the others.
  if (needs.nodes > 1) needs.exclusive = std::max(needs.exclusive, Exclusive::gpu);
  return settle_gpus(std::move(needs), has_gpus);
}

/// What is likely to fail would only have to run again if it had neighbours.
bool wants_own_gpu(const WorkItem& item) {
  return item.unshared || item.purpose == Purpose::retry || item.purpose == Purpose::behind ||
         !item.is<role::RunTests>();
}

}  // namespace

SchedulerState::SchedulerState(const RunRecord& run, Sink& sink, std::vector<Estimate> estimates)
    : run(run),
      sink(sink),
      has_gpus(std::ranges::any_of(
          run.nodes, [](const auto& node) { return !node.second.joined.offer.devices.empty(); })),
      next_attempt_(run.next_attempt) {
  estimates.resize(run.jobs.size());
  jobs.reserve(run.jobs.size());
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const JobRecord& record = run.jobs[id];
    const bool splittable = !estimates[id].order_matters && !record.order_matters && record.digest != "";
    auto gpu_use = std::exchange(estimates[id].gpu_use, {});
    mean_work_ += estimates[id].work / static_cast<double>(estimates.size());
    jobs.push_back({.pace = Pace(std::move(estimates[id])), .splittable = splittable});
    jobs.back().gpu_use = std::move(gpu_use);
    read_job(id);
    if (record.digest) jobs.back().pace.weigh(record);
    tie(id, record.ties);
  }
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    for (const Predecessor& earlier : run.plan.jobs[id].after) jobs.at(earlier.job).successors.push_back(id);
  }
}

void SchedulerState::read_job(JobId id) {
  const Job& job = run.plan.jobs[id];
  JobState& job_state = jobs[id];
  Needs needs = settled_needs(job.needs, has_gpus);
  if (std::ranges::any_of(run.nodes, [](const auto& node) { return node.second.joined.offer.packs_gpus; }))
    needs.loads = loads_to_pack_by(job_state.gpu_use);
  job_state.needs = intern(needs_, std::move(needs));
  job_state.server = intern(servers_, {job.launch.python, job.launch.preload, job.launch.env});
  job_state.splittable &= job.split != Split::no && job.isolate == Isolate::file && job.launch.collects();
  job_state.splittable &= job.launch.wrapper.empty() && job.needs.nodes == 1;
}

void SchedulerState::tie(JobId job, const std::vector<std::vector<TestIndex>>& groups) {
  std::vector<bool>& tied = jobs[job].tied;
  for (const std::vector<TestIndex>& group : groups) {
    tied.resize(run.jobs[job].cases.size());
    std::fill(tied.begin() + group.front() + 1, tied.begin() + group.back() + 1, true);
    if (group.back() - group.front() + 1 == run.jobs[job].collected_count) jobs[job].splittable = false;
  }
}

void SchedulerState::observe_startup(JobId job, Seconds took) {
  // The quickest start is the best guess for a taker's: the first may have waited for a server.
  Pace& pace = jobs[job].pace;
  if (pace.startup() == Seconds(0) || took < pace.startup()) pace.observe_startup(took);
  recent_startups_.push_back(took);
  if (recent_startups_.size() > startups_remembered) recent_startups_.pop_front();
  std::vector sorted(recent_startups_.begin(), recent_startups_.end());
  std::ranges::sort(sorted);
  usual_startup_ = sorted[(sorted.size() - 1) / 2];
}

Seconds SchedulerState::startup_of(JobId job) const {
  const Seconds own = jobs[job].pace.startup();
  return own > Seconds(0) ? own : usual_startup_;
}

Seconds SchedulerState::work_under_way(Seconds now) const {
  Seconds work{};
  for (const auto& [id, attempt] : attempts) {
    const JobState& job = jobs[attempt.job];
    work += time_left(attempt, job.pace, now);
    if (attempt.is_new_taker() && !attempt.collected())
      work += std::max(startup_of(attempt.job) - (now - attempt.since), Seconds(0));
    if (id == *job.attempts.begin()) work += job.pace.rate() * job.unassigned.weight();
  }
  return work;
}

void SchedulerState::attach(WorkItem& taker, Attempt* giver) {
  if (Attempt* before = find(taker.giver)) --before->takers;
  taker.giver = giver != nullptr ? std::optional(giver->id) : std::nullopt;
  if (giver != nullptr) ++giver->takers;
}

Needs SchedulerState::needs_for(const WorkItem& item) const {
  Needs needs = needs_of(item.job);
  needs.only_on = item.only_on;
  if (wants_own_gpu(item) && needs.max_gpus == 1) needs.gpu_percent = 100;
  if (!item.alone) return needs;
  Needs alone = needs;
  alone.exclusive = Exclusive::node;
  // A node with a slot that is stuck can never be emptied.
  return pool.could_fit_later(alone) ? alone : needs;
}

std::size_t SchedulerState::needs_number(const WorkItem& item) {
  const bool differs = item.alone || !item.only_on.empty() || wants_own_gpu(item);
  return differs ? intern(needs_, needs_for(item)) : jobs[item.job].needs;
}

void SchedulerState::enqueue(WorkItem item) {
  if (!is_ordered(item.job)) return enqueue_now(std::move(item));
  JobState& job = jobs[item.job];
  to_review.insert(item.job);
  ++job.waiting;
  job.held.push_back(std::move(item));
}

std::vector<WorkItem> SchedulerState::take_held(JobId job) {
  jobs[job].waiting -= static_cast<int>(jobs[job].held.size());
  return std::exchange(jobs[job].held, {});
}

void SchedulerState::enqueue_now(WorkItem item) {
  const std::size_t needs = needs_number(item);
  JobState& job = jobs[item.job];
  const Seconds work = item.giver           ? Seconds(0)
                       : item.tests.empty() ? job.pace.expected()
                                            : job.pace.rate() * job.pace.weight(item.tests);
  const bool isolated = run.plan.jobs[item.job].isolate == Isolate::test && item.purpose == Purpose::rest;
  // A file that took next to no time may have skipped its tests, and is not to surprise the run at its end.
  const bool is_doubtful = item.purpose == Purpose::first && job.pace.known() && work < mean_work_ / 500;
  const Priority priority{.minus_rank = -run.plan.jobs[item.job].rank,
                          .can_wait = job.successors.empty() && (item.purpose == Purpose::first ||
                                                                 item.purpose == Purpose::repeat || isolated),
                          .narrow = !is_wide(needs_[needs]) && !sharing.fills_gpu(needs_[needs]),
                          .minus_work = -((is_doubtful ? mean_work_ : work) + job.pace.startup()),
                          .work = work + job.pace.startup()};
  ++job.waiting;
  if (item.purpose == Purpose::steal) ++job.queued_takers;
  backlog.push(needs, priority, std::move(item));
}

std::optional<Place> SchedulerState::find_place(const Backlog::Lines::value_type& line, Seconds now) const {
  const Needs& needs = needs_at(line.first.needs);
  auto any_place = pool.find(needs, line.first.avoid);
  if (!end_times.any() || (!any_place && !pool.find(needs))) return any_place;
  Seconds too_late = never;
  for (const auto& [priority, item] : line.second) {
    const Seconds until = end_times.needed_until(item, now);
    if (until >= too_late) continue;
    if (auto place = pool.find(needs, line.first.avoid, until)) return place;
    too_late = until;
  }
  return std::nullopt;
}

WorkItem SchedulerState::dequeue(const Backlog::LineKey& line, const Place& place, Seconds now) {
  const auto& warm = warm_servers_[{place.node, place.lease.slot}];
  const auto ends_in_time = [&](const WorkItem& item) { return end_times.allows(item, place.node, now); };
  WorkItem item = backlog.pop(line, ends_in_time, [&](const WorkItem& candidate) {
    return std::ranges::count(warm, jobs[candidate.job].server) > 0;
  });
  count_out(item);
  return item;
}

std::optional<WorkItem> SchedulerState::dequeue_if(const Backlog::LineKey& line,
                                                   const Backlog::Filter& fits) {
  auto item = backlog.pop_if(line, fits);
  if (item) count_out(*item);
  return item;
}

std::vector<WorkItem> SchedulerState::dequeue_all() {
  std::vector<WorkItem> items = backlog.pop_all();
  for (const WorkItem& item : items) count_out(item);
  return items;
}

void SchedulerState::count_out(const WorkItem& item) {
  --jobs[item.job].waiting;
  if (item.purpose == Purpose::steal) --jobs[item.job].queued_takers;
}

Attempt& SchedulerState::assign(WorkItem item, const Place& place, Seconds now, Attempt* leader,
                                std::vector<Place> peers) {
  const AttemptId id = next_attempt_++;
  Attempt& attempt = attempts[id];
  static_cast<WorkItem&>(attempt) = std::move(item);
  JobState& job_state = jobs[attempt.job];
  attempt.id = id;
  attempt.place = place;
  attempt.peers = std::move(peers);
  attempt.needs = leader != nullptr ? leader->needs : needs_number(attempt);
  attempt.since = now;
  attempt.weight_left = job_state.pace.weight(attempt.tests);
  job_state.attempts.insert(id);
  end_times.on_assigned(attempt, place.node, now);
  if (leader != nullptr) {
    leader->follower = id;
    attempt.leader = leader->id;
  } else {
    pool.take(place, needs_[attempt.needs]);
    for (const Place& peer : attempt.peers) pool.take(peer, needs_[attempt.needs]);
  }

  sharing.on_assigned(attempt, now);

  auto& warm = warm_servers_[{place.node, place.lease.slot}];
  std::erase(warm, job_state.server);
  warm.push_front(job_state.server);
  if (warm.size() > servers_per_slot) warm.pop_back();

  const Job& job = run.plan.jobs[attempt.job];
  const auto* check = std::get_if<role::CheckExit>(&attempt.role);
  const msg::Scope scope = attempt.purpose == Purpose::steal           ? msg::Scope::ask
                           : attempt.tests.empty() && check == nullptr ? msg::Scope::all
                                                                       : msg::Scope::listed;
  attempt.may_continue = job_state.splittable && has_python_worker(job.launch) && attempt.shares_job();
  attempt.with_other_pieces = attempt.purpose == Purpose::behind && job.launch.selection.piece;
  Launch launch = job.launch;
  if (!job_state.shares_imports) launch.preload.clear();
  if (attempt.purpose == Purpose::retry) {
    for (const auto& [name, value] : launch.retry_env) launch.env[name] = value;
  }
  if (const JobRecord& record = run.jobs[attempt.job]; check != nullptr && !launch.collects())
    ask_to_leave_out(launch, record, record.open_exits.at(check->of).tests);
  sink.emit(assignment_of(attempt));
  msg::Assign assignment{
      .attempt = id,
      .launch = std::move(launch),
      .lease = place.lease,
      .scope = scope,
      .tests = ids_of(attempt),
      .only_first = job.isolate == Isolate::test,
      .sent_ahead = leader != nullptr,
      .partial = scope == msg::Scope::ask || attempt.tests.size() < run.jobs[attempt.job].collected_count,
      .run_scope = job.launch.collects() ? run.plan.scope : RunScope{},
      .identity = identity_of(place, job_state),
      .may_continue = attempt.may_continue,
      .with_other_pieces = attempt.with_other_pieces,
      .node_count = 1 + static_cast<int>(attempt.peers.size())};
  if (job_state.shares_imports) assignment.imports = job_state.pace.imports();
  for (const Place& peer : attempt.peers) {
    msg::Assign copy = assignment;
    copy.lease = peer.lease;
    copy.node_rank = 1 + static_cast<int>(&peer - attempt.peers.data());
    sink.assign(peer.node, attempt.job, std::move(copy));
  }
  sink.assign(place.node, attempt.job, std::move(assignment));
  return attempt;
}

WorkerIdentity SchedulerState::identity_of(const Place& place, const JobState& job) {
  const int number =
      worker_numbers_.try_emplace({place.node, place.lease.slot}, std::ssize(worker_numbers_)).first->second;
  const auto [count, unknown] = worker_counts_.try_emplace(job.needs);
  if (unknown) count->second = pool.capacity(needs_[job.needs]);
  return {.number = number, .count = std::max(count->second, number + 1), .run = run.started.id};
}

void SchedulerState::withdraw(Attempt& attempt) {
  if (std::exchange(attempt.withdrawn, true)) return;
  const auto cancel = [&](const Place& place) {
    if (attempt.is_open_on(place.node)) sink.send(place.node, msg::Cancel{attempt.id});
  };
  cancel(attempt.place);
  std::ranges::for_each(attempt.peers, cancel);
}

void SchedulerState::discard(Attempt& attempt) {
  attempt.role = role::Discard{};
  sink.emit(assignment_of(attempt));
  withdraw(attempt);
}

Attempt SchedulerState::remove(AttemptId id) {
  Attempt attempt = std::move(attempts.extract(id).mapped());
  jobs[attempt.job].attempts.erase(id);
  if (Attempt* leader = find(attempt.leader)) {
    leader->follower.reset();
  } else if (Attempt* follower = find(attempt.follower)) {
    follower->leader.reset();
  } else {
    pool.give_back(attempt.place, needs_[attempt.needs]);
    for (const Place& peer : attempt.peers) pool.give_back(peer, needs_[attempt.needs]);
  }
  return attempt;
}

void SchedulerState::end_if_done(JobId job) {
  if (!is_idle(job)) return;
  sink.emit(event::JobEnded{job});
  if (is_ordered(job)) to_review.insert(job);
}

Attempt* SchedulerState::find(std::optional<AttemptId> id) {
  const auto found = id ? attempts.find(*id) : attempts.end();
  return found == attempts.end() ? nullptr : &found->second;
}

Strings SchedulerState::ids_of(const WorkItem& item) const {
  Strings ids;
  ids.reserve(item.tests.size());
  for (const TestIndex index : item.tests) {
    const CaseRecord& record = run.jobs[item.job].cases[index];
    const TestCase& test = record.test;
    // The mark forbids other values, whose pass would clear the failure.
    const char* exact = record.last_failed() ? "!" : "";
    ids.push_back(test.values.empty() ? test.id : test.id + '\0' + test.values + exact);
  }
  return ids;
}

}  // namespace coord::schedule
