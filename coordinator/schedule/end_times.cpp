#include "coordinator/schedule/end_times.hpp"

#include <algorithm>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {
namespace {

/// Added to an estimate, and all that a job without history asks for.
constexpr Seconds margin{10};
constexpr double margin_share = 0.1;
/// Nodes of one allocation learn of its end at slightly different times.
constexpr Seconds same_end{5};

}  // namespace

void EndTimes::on_node_added(NodeId node, Tenure tenure, Seconds now) {
  if (tenure.time_left == never) return;
  state_.pool.set_end(node, now + tenure.time_left);
  spans_[node] = tenure.time_left;
  if (tenure.renewable) renewed_span_ = tenure.time_left;
}

Seconds EndTimes::time_needed(const WorkItem& item, Seconds now) const {
  const Pace& pace = state_.jobs[item.job].pace;
  Seconds work{};
  if (const auto giver = item.giver ? state_.attempts.find(*item.giver) : state_.attempts.end();
      giver != state_.attempts.end()) {
    if (pace.known() || giver->second.has_begun())
      work = time_left(giver->second, pace, now) / (std::max(giver->second.takers, 1) + 1);
  } else if (!item.tests.empty()) {
    work = pace.rate() * pace.weight(item.tests);
  } else if (pace.known() && item.purpose != Purpose::steal) {
    work = pace.expected();
  }
  return (pace.startup() + work) * (1 + margin_share) + margin;
}

Seconds EndTimes::needed_until(const WorkItem& item, Seconds now) const {
  if (!any()) return -never;
  const Seconds needed = time_needed(item, now);
  if (needed + same_end < renewed_span_) return now + needed;
  return std::min(now + needed, state_.pool.latest_end(state_.needs_for(item)) - same_end);
}

bool EndTimes::allows(const WorkItem& item, NodeId node, Seconds now) const {
  return !spans_.contains(node) || needed_until(item, now) <= state_.pool.end_of(node);
}

bool EndTimes::would_allow_anew(const WorkItem& item, NodeId node, Seconds now) const {
  return !spans_.contains(node) || needed_until(item, now) <= now + spans_.at(node);
}

bool EndTimes::has_run_out(NodeId node, Seconds now) const {
  return now + same_end >= state_.pool.end_of(node);
}

void EndTimes::on_assigned(const WorkItem& item, NodeId node, Seconds now) {
  const SchedulerState::JobState& job = state_.jobs[item.job];
  const Seconds left = state_.pool.end_of(node) - now;
  if (item.purpose != Purpose::first || !job.pace.known() || job.pace.expected() <= left) return;
  if (!warned_of_.insert(item.job).second) return;
  state_.sink.emit(event::Warning{
      item.job,
      fmt::format("it took {} before, and the longest allocation ends in {}. Ask for more time",
                  format_duration(job.pace.expected()), format_duration(std::max(left, Seconds(0))))});
}

}  // namespace coord::schedule
