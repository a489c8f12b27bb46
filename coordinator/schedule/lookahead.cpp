#include "coordinator/schedule/lookahead.hpp"

#include <algorithm>
#include <utility>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {
namespace {

constexpr Seconds lead_time{0.5};
constexpr Seconds longest_wait{2};

}  // namespace

void Lookahead::on_progress(const Attempt& attempt, Seconds now) {
  if (attempt.follower || !attempt.peers.empty() || state_.backlog.empty()) return;
  const Pace& pace = state_.jobs[attempt.job].pace;
  const bool opaque = !state_.run.plan.jobs[attempt.job].launch.collects();
  if (!opaque && !(attempt.in_test() && attempt.done + 1 == attempt.tests.size())) return;
  const bool measured = pace.known() || attempt.done > 0;
  if ((measured ? time_left(attempt, pace, now) : usual_time_) < lead_time) nearly_done_.insert(attempt.id);
}

void Lookahead::on_job_ran(const Attempt& attempt, Seconds took) {
  if (state_.jobs[attempt.job].pace.known()) return;
  usual_time_ = usual_time_ == never ? took : 0.75 * usual_time_ + 0.25 * took;
}

void Lookahead::advance(Seconds now) {
  for (const AttemptId id : std::exchange(nearly_done_, {})) {
    if (Attempt* leader = state_.find(id)) send_ahead(*leader, now);
  }
  recall(now);
}

void Lookahead::send_ahead(Attempt& leader, Seconds now) {
  if (state_.backlog.empty() || leader.follower || leader.withdrawn || !leader.failed.empty()) return;
  if (!state_.pool.may_keep(leader.place)) return;
  // Only the very first in the backlog may have the place, and only if it needs just what the leader holds.
  const auto& [key, line] = *state_.backlog.by_priority().front();
  if (key.needs != leader.needs || !key.avoid.empty() || line.begin()->second.giver) return;
  // A job that is to be divided needs its takers at once.
  const WorkItem& next = line.begin()->second;
  const Pace& pace = state_.jobs[next.job].pace;
  if (pace.known() && pace.expected() >= state_.run.plan.jobs[next.job].split_over) return;
  if (!state_.end_times.allows(next, leader.place.node, now)) return;
  sent_ahead_.insert(state_.assign(state_.dequeue(key, leader.place, now), leader.place, now, &leader).id);
}

void Lookahead::recall(Seconds now) {
  bool slot_to_fill = state_.pool.has_free_slot();
  std::erase_if(sent_ahead_, [&](AttemptId id) {
    Attempt* attempt = state_.find(id);
    if (attempt == nullptr || !attempt->leader || attempt->withdrawn) return true;
    const bool misplaced = now - attempt->since > longest_wait || !state_.pool.may_keep(attempt->place);
    const bool wanted_elsewhere = slot_to_fill && state_.pool.find(state_.needs_at(attempt->needs));
    if (!misplaced && !wanted_elsewhere) return false;
    slot_to_fill = slot_to_fill && !wanted_elsewhere;
    state_.sink.send(attempt->place.node, msg::Recall{id});
    return true;
  });
}

}  // namespace coord::schedule
