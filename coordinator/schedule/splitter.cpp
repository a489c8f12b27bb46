#include "coordinator/schedule/splitter.hpp"

#include <algorithm>

#include "coordinator/schedule/lead_in.hpp"

namespace coord::schedule {
namespace {

std::optional<TestIndex> last_test_of(const Attempt& attempt) {
  return attempt.tests.empty() ? std::nullopt : std::optional(attempt.tests.back());
}

/// Such a process may be on a sick GPU, and would be through all that is left of the file in no time.
bool fails_throughout(const Attempt& attempt) {
  constexpr std::size_t streak = 3;
  const std::vector<TestIndex>& failed = attempt.failed;
  return failed.size() >= streak && failed[failed.size() - streak] == attempt.tests[attempt.done - streak];
}

}  // namespace

void Splitter::on_collected(Attempt& taker, msg::Collected collected) {
  waiting_[taker.id] = std::move(collected);
}

void Splitter::on_wants_more(Attempt& attempt) {
  if (!attempt.may_continue || attempt.wants_more || !attempt.has_rest() || attempt.in_test())
    throw Error("it asked for more tests out of turn");
  attempt.wants_more = true;
  waiting_.try_emplace(attempt.id);
}

bool Splitter::serve(Seconds now) {
  const bool any_waited = !waiting_.empty();
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    Attempt& taker = state_.attempts.at(entry->first);
    if (entry->second && state_.run.jobs[taker.job].digest) {
      compare_collection(taker, *entry->second);
      entry->second.reset();
    }
    entry = !taker.withdrawn && serve_one(taker, now) ? std::next(entry) : waiting_.erase(entry);
  }
  return any_waited;
}

void Splitter::compare_collection(const Attempt& taker, msg::Collected& collected) {
  const JobRecord& record = state_.run.jobs[taker.job];
  if (record.digest != collected.digest && std::exchange(state_.jobs[taker.job].splittable, false)) {
    state_.sink.emit(
        event::Warning{taker.job, "it is not split, since two processes collected different test ids"});
  }
  // A taker looks harder for ties than a process that may never be divided.
  if (collected.ties.empty()) return;
  std::vector<std::string_view> ids;
  ids.reserve(record.cases.size());
  for (const CaseRecord& test : record.cases) ids.emplace_back(test.test.id);
  state_.tie(taker.job, tied_tests(ids, 0, collected.ties));
}

bool Splitter::serve_one(Attempt& taker, Seconds now) {
  const SchedulerState::JobState& job = state_.jobs[taker.job];
  const bool has_unassigned = taker.may_continue && !job.unassigned.after(last_test_of(taker)).empty();
  const Attempt* meant = state_.find(taker.giver);
  if (job.splittable && !has_unassigned && meant != nullptr && !meant->withdrawn && !meant->has_begun())
    return true;
  if (!may_be_given_tests(taker)) {
    select(taker, {});
    return false;
  }
  const JobLoad load = load_of(state_, taker.job, now);
  Attempt* giver = job.splittable ? best_giver(taker, now) : nullptr;
  // The unassigned tests can wait for others. A part that lags far behind may have only this one to help it.
  if (giver != nullptr && has_unassigned &&
      time_left(*giver, job.pace, now) < 1.25 * load.level() + least_part(job, now))
    giver = nullptr;
  state_.attach(taker, giver);
  if (giver != nullptr && giver->releasing_to) return true;
  if (giver == nullptr || !ask_for_tail(*giver, taker, load, now)) give_unassigned(taker, load, now);
  return false;
}

bool Splitter::may_be_given_tests(const Attempt& taker) const {
  if (taker.is_new_taker()) return state_.jobs[taker.job].splittable && state_.run.jobs[taker.job].digest;
  return !taker.gpu_retired && !fails_throughout(taker) && state_.pool.may_keep(taker.place);
}

Attempt* Splitter::best_giver(const Attempt& taker, Seconds now) {
  const SchedulerState::JobState& job_state = state_.jobs[taker.job];
  Attempt* best = nullptr;
  Seconds best_share{-1};
  for (const AttemptId id : job_state.attempts) {
    Attempt& giver = state_.attempts.at(id);
    if (!has_tail(giver) || !giver.has_begun() || giver.avoid != taker.avoid) continue;
    if (!taker.is_new_taker() && (!giver.may_continue || giver.tests.back() < taker.tests.back())) continue;
    const int sharers = giver.may_continue ? 2 : 1 + giver.takers + (taker.giver == id ? 0 : 1);
    const Seconds share = time_left(giver, job_state.pace, now) / sharers;
    if (share <= best_share) continue;
    best_share = share;
    best = &giver;
  }
  return best;
}

bool Splitter::ask_for_tail(Attempt& giver, const Attempt& taker, const JobLoad& load, Seconds now) {
  const SchedulerState::JobState& job = state_.jobs[giver.job];
  const Seconds left = time_left(giver, job.pace, now);
  const Seconds own = time_left(taker, job.pace, now);
  const Seconds last_begins = left - load.rate * job.pace.weight(giver.tests.back());
  if (!taker.is_new_taker() && last_begins < own + least_part(job, now)) return false;
  const Seconds keep = giver.may_continue ? part_for(std::min(load.level(), (left + own) / 2), job, now)
                                          : left * giver.takers / (giver.takers + 1);
  const std::size_t count = tail_length(giver, keep, state_, now);
  if (count == 0) return false;
  giver.releasing_to = {.taker = taker.id, .done = giver.done};
  const bool all_or_none = state_.run.plan.jobs[giver.job].split == Split::by_class || !job.tied.empty();
  state_.sink.send(giver.place.node, msg::Release{giver.id, static_cast<std::uint32_t>(count), all_or_none});
  return true;
}

void Splitter::give_unassigned(Attempt& taker, const JobLoad& load, Seconds now) {
  SchedulerState::JobState& job = state_.jobs[taker.job];
  const auto last = last_test_of(taker);
  const auto offered = job.unassigned.after(last);
  const Seconds own = time_left(taker, job.pace, now);
  const Seconds share = load.level() - own;
  // Behind a very long last test, even a new process would be quicker.
  if (!taker.may_continue || offered.empty() || -share > job.pace.startup() + least_part(job, now))
    return select(taker, {});
  // Half, since a part may well take longer than expected.
  const Seconds room = (state_.pool.end_of(taker.place.node) - now - own) / 2;
  if (last && room < load.rate * job.pace.weight(offered.front())) return select(taker, {});
  const double weight = load.rate > Seconds(0) ? std::min(part_for(share, job, now), room) / load.rate : 0;
  const std::size_t count = front_length(offered, weight, state_, taker.job);
  select(taker, job.unassigned.take(last, count, job.pace));
}

void Splitter::on_released(Attempt& giver, std::size_t count, Seconds now) {
  if (!giver.releasing_to || count + giver.done + (giver.in_test() ? 1 : 0) > giver.tests.size()) {
    throw Error("it released tests that it could not give");
  }
  SchedulerState::JobState& job = state_.jobs[giver.job];
  std::vector<TestIndex> tail(giver.tests.end() - static_cast<std::ptrdiff_t>(count), giver.tests.end());
  giver.tests.resize(giver.tests.size() - count);
  giver.gave_tail = giver.gave_tail || count > 0;
  giver.weight_left -= job.pace.weight(tail);
  if (count > 0) state_.sink.emit(assignment_of(giver));

  const PendingRelease request = *std::exchange(giver.releasing_to, std::nullopt);
  Attempt* taker = state_.find(request.taker);
  if (taker != nullptr && taker->withdrawn) taker = nullptr;
  if (taker != nullptr && count == 0 && giver.done > request.done) {
    waiting_.try_emplace(taker->id);  // The giver had gone past the cut, and another may do.
  } else if (giver.may_continue || count == 0) {
    job.unassigned.add(tail, job.pace);
    if (taker != nullptr) give_unassigned(*taker, load_of(state_, giver.job, now), now);
  } else if (taker != nullptr) {
    select(*taker, tail);
  } else {
    state_.enqueue({.job = giver.job,
                    .purpose = Purpose::rest,
                    .tests = std::move(tail),
                    .avoid = giver.avoid,
                    .detached = true});
  }
}

void Splitter::on_gone(WorkItem& item, std::optional<AttemptId> attempt) {
  state_.attach(item, nullptr);
  if (!attempt) return;
  waiting_.erase(*attempt);
  // A taker whose request will never be answered looks for another giver.
  for (const AttemptId id : state_.jobs[item.job].attempts) {
    const Attempt& taker = state_.attempts.at(id);
    if (taker.giver == attempt && taker.collected()) waiting_.try_emplace(id);
  }
}

std::optional<WorkItem> Splitter::take_stranded(JobId job) {
  SchedulerState::JobState& job_state = state_.jobs[job];
  UnassignedTests& unassigned = job_state.unassigned;
  if (unassigned.size() == 0) return std::nullopt;
  std::size_t reachable = 0;
  for (const AttemptId id : job_state.attempts) {
    const Attempt& attempt = state_.attempts.at(id);
    if (attempt.may_continue && attempt.shares_job())
      reachable = std::max(reachable, unassigned.after(last_test_of(attempt)).size());
  }
  if (reachable == unassigned.size()) return std::nullopt;
  return WorkItem{.job = job,
                  .purpose = Purpose::rest,
                  .tests = unassigned.take(std::nullopt, unassigned.size() - reachable, job_state.pace),
                  .detached = true};
}

void Splitter::select(Attempt& taker, const std::vector<TestIndex>& tests) {
  state_.attach(taker, nullptr);
  taker.wants_more = false;
  taker.dismissed = tests.empty();
  if (!tests.empty()) {
    taker.detached |= taker.tests.empty() || tests.back() != taker.tests.back() + tests.size();
    taker.tests.insert(taker.tests.end(), tests.begin(), tests.end());
    taker.weight_left += state_.jobs[taker.job].pace.weight(tests);
    state_.sink.emit(assignment_of(taker));
  }
  state_.sink.send(taker.place.node,
                   msg::Select{taker.id, state_.ids_of({.job = taker.job, .tests = tests})});
  if (auto stranded = take_stranded(taker.job)) state_.enqueue(std::move(*stranded));
}

}  // namespace coord::schedule
