#include "coordinator/schedule/splitter.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

#include "coordinator/schedule/lead_in.hpp"
#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {

void Splitter::divide(Attempt& first, Seconds now) {
  const SchedulerState::JobState& job_state = state_.jobs[first.job];
  const Job& job = state_.run.plan.jobs[first.job];
  const Seconds work = job_state.pace.expected();
  if (!job_state.splittable || !job_state.pace.known() || work < job.split_over) return;

  auto [capacity, unknown] = capacities_.try_emplace(job_state.needs);
  if (unknown) capacity->second = std::max(state_.pool.capacity(state_.needs_of(first.job)), 1);
  Seconds all_work = state_.backlog.work();
  for (const auto& [id, attempt] : state_.attempts)
    all_work += time_left(attempt, state_.jobs[attempt.job].pace, now);

  // A part must be worth its start-up several times over.
  const Seconds part =
      std::max({all_work / capacity->second, 4 * job_state.pace.startup(), job.split_over / 2, Seconds(0.1)});
  const int parts = std::min(static_cast<int>(std::ceil(work / part - 0.1)), capacity->second);
  for (int taker = 1; taker < parts; ++taker) {
    WorkItem item{.job = first.job, .purpose = Purpose::steal};
    attach(item, &first);
    state_.enqueue(std::move(item));
  }
}

void Splitter::steal(Seconds now) {
  std::priority_queue<std::pair<Seconds, AttemptId>> givers;
  const auto consider = [&](const Attempt& giver) {
    const SchedulerState::JobState& job_state = state_.jobs[giver.job];
    if (!job_state.splittable) return;
    const Job& job = state_.run.plan.jobs[giver.job];
    const Seconds gain = gain_from_taker(giver, job, job_state.pace, now);
    if (gain > Seconds(0)) givers.emplace(gain, giver.id);
  };
  for (const auto& [id, attempt] : state_.attempts) consider(attempt);

  while (!givers.empty() && state_.pool.has_free_slot()) {
    Attempt& giver = state_.attempts.at(givers.top().second);
    givers.pop();
    WorkItem item{.job = giver.job, .purpose = Purpose::steal, .avoid = giver.avoid, .giver = giver.id};
    const auto place =
        state_.pool.find(state_.needs_of(giver.job), giver.avoid, state_.end_times.needed_until(item, now));
    if (!place || tail_length(giver, state_, now) == 0) continue;
    item.giver.reset();
    attach(item, &giver);
    state_.assign(std::move(item), *place, now);
    consider(giver);
  }
}

void Splitter::on_collected(Attempt& taker, msg::Collected collected) {
  waiting_[taker.id] = std::move(collected);
}

void Splitter::serve_takers(Seconds now) {
  for (auto entry = waiting_.begin(); entry != waiting_.end();)
    entry = serve(state_.attempts.at(entry->first), entry->second, now) ? std::next(entry)
                                                                        : waiting_.erase(entry);
}

bool Splitter::serve(Attempt& taker, msg::Collected& collected, Seconds now) {
  SchedulerState::JobState& job_state = state_.jobs[taker.job];
  const JobRecord& record = state_.run.jobs[taker.job];
  if (record.digest && record.digest != collected.digest && std::exchange(job_state.splittable, false)) {
    state_.sink.emit(
        event::Warning{taker.job, "it is not split, since two processes collected different test ids"});
  }
  // A taker looks harder for ties than a process that may never be divided.
  if (record.digest && !collected.ties.empty()) {
    std::vector<std::string_view> ids;
    ids.reserve(record.cases.size());
    for (const CaseRecord& test : record.cases) ids.emplace_back(test.test.id);
    state_.tie(taker.job, tied_tests(ids, 0, std::exchange(collected.ties, {})));
  }
  const Attempt* meant = state_.find(taker.giver);
  if (job_state.splittable && meant != nullptr && !meant->withdrawn && !meant->has_begun()) return true;

  Attempt* giver = job_state.splittable && record.digest ? best_giver(taker, now) : nullptr;
  attach(taker, giver);
  if (giver != nullptr && giver->releasing_to) return true;
  const Job& job = state_.run.plan.jobs[taker.job];
  const std::size_t count = giver != nullptr ? tail_length(*giver, state_, now) : 0;
  if (count == 0) {
    select(taker, {});
  } else {
    giver->releasing_to = taker.id;
    state_.sink.send(giver->place.node,
                     msg::Release{giver->id, static_cast<std::uint32_t>(count),
                                  job.split == Split::by_class || !job_state.tied.empty()});
  }
  return false;
}

Attempt* Splitter::best_giver(const Attempt& taker, Seconds now) {
  const SchedulerState::JobState& job_state = state_.jobs[taker.job];
  Attempt* best = nullptr;
  Seconds best_share{-1};
  for (const AttemptId id : job_state.attempts) {
    Attempt& giver = state_.attempts.at(id);
    if (!has_tail(giver) || !giver.has_begun() || giver.avoid != taker.avoid) continue;
    const int sharers = 1 + giver.takers + (taker.giver == id ? 0 : 1);
    const Seconds share = time_left(giver, job_state.pace, now) / sharers;
    if (share <= best_share) continue;
    best_share = share;
    best = &giver;
  }
  return best;
}

void Splitter::on_released(Attempt& giver, std::size_t count) {
  if (!giver.releasing_to || count + giver.done + (giver.in_test() ? 1 : 0) > giver.tests.size()) {
    throw Error("it released tests that it could not give");
  }
  std::vector<TestIndex> tail(giver.tests.end() - static_cast<std::ptrdiff_t>(count), giver.tests.end());
  giver.tests.resize(giver.tests.size() - count);
  giver.gave_tail = giver.gave_tail || count > 0;
  giver.weight_left -= state_.jobs[giver.job].pace.weight(tail);
  if (count > 0) state_.sink.emit(assignment_of(giver));
  if (Attempt* taker = state_.find(std::exchange(giver.releasing_to, std::nullopt))) {
    select(*taker, std::move(tail));
  } else if (!tail.empty()) {
    state_.enqueue({.job = giver.job,
                    .purpose = Purpose::rest,
                    .tests = std::move(tail),
                    .avoid = giver.avoid,
                    .detached = true});
  }
}

void Splitter::on_gone(WorkItem& item, std::optional<AttemptId> attempt) {
  attach(item, nullptr);
  if (!attempt) return;
  waiting_.erase(*attempt);
  // A taker whose request will never be answered looks for another giver.
  for (const AttemptId id : state_.jobs[item.job].attempts) {
    const Attempt& taker = state_.attempts.at(id);
    if (taker.giver == attempt && taker.collected())
      waiting_.try_emplace(id, msg::Collected{.digest = state_.run.jobs[item.job].digest.value_or("")});
  }
}

void Splitter::attach(WorkItem& taker, Attempt* giver) {
  if (Attempt* before = state_.find(taker.giver)) --before->takers;
  taker.giver = giver != nullptr ? std::optional(giver->id) : std::nullopt;
  if (giver != nullptr) ++giver->takers;
}

void Splitter::select(Attempt& taker, std::vector<TestIndex> tests) {
  attach(taker, nullptr);
  taker.tests = std::move(tests);
  taker.detached = true;
  taker.weight_left = state_.jobs[taker.job].pace.weight(taker.tests);
  if (!taker.tests.empty()) state_.sink.emit(assignment_of(taker));
  state_.sink.send(taker.place.node, msg::Select{taker.id, state_.ids_of(taker)});
}

}  // namespace coord::schedule
