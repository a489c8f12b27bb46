#include "coordinator/schedule/split_point.hpp"

#include <algorithm>

namespace coord::schedule {
namespace {

constexpr std::size_t kept_tests = 2;
constexpr Seconds least_gain{0.1};

Seconds current_rate(const Attempt& attempt, const Pace& pace, Seconds now) {
  return attempt.in_test() ? pace.rate(pace.weight(attempt.tests[attempt.done]), now - attempt.since)
                           : pace.rate();
}

}  // namespace

Seconds time_left(const Attempt& attempt, const Pace& pace, Seconds now) {
  if (attempt.tests.empty()) {
    if (attempt.purpose == Purpose::steal) return {};
    return std::max(pace.startup() + pace.expected() - (attempt.started() ? now - attempt.since : Seconds(0)),
                    Seconds(0));
  }
  const Seconds rate = current_rate(attempt, pace, now);
  const Seconds spent = attempt.in_test()
                            ? std::min(now - attempt.since, rate * pace.weight(attempt.tests[attempt.done]))
                            : Seconds(0);
  return rate * attempt.weight_left - spent;
}

bool has_tail(const Attempt& attempt) {
  return attempt.is<role::RunTests>() && !attempt.alone && !attempt.withdrawn && attempt.lead_in.empty() &&
         attempt.tests.size() > attempt.done + kept_tests;
}

Seconds gain_from_taker(const Attempt& giver, const Job& job, const Pace& pace, Seconds now) {
  if (!has_tail(giver) || !giver.has_begun()) return {};
  const Seconds rate = current_rate(giver, pace, now);
  if (rate * pace.total_weight() < job.split_over) return {};
  if (giver.tests.size() - giver.done - kept_tests <= static_cast<std::size_t>(giver.takers)) return {};

  const Seconds movable =
      rate * (giver.weight_left - pace.weight(std::span(giver.tests).subspan(giver.done, kept_tests)));
  const Seconds gain = std::min((time_left(giver, pace, now) - pace.startup()) / (giver.takers + 2),
                                movable / (giver.takers + 1));
  return gain >= std::max(pace.startup() / 2, least_gain) ? gain : Seconds(0);
}

std::size_t tail_length(const Attempt& giver, const SchedulerState& state, Seconds now) {
  if (!has_tail(giver)) return 0;
  const Job& job = state.run.plan.jobs[giver.job];
  const JobRecord& record = state.run.jobs[giver.job];
  const Pace& pace = state.jobs[giver.job].pace;
  const std::vector<bool>& tied = state.jobs[giver.job].tied;
  const Seconds rate = current_rate(giver, pace, now);
  const double weight_left = rate > Seconds(0) ? time_left(giver, pace, now) / rate : giver.weight_left;
  const double fair = weight_left / (std::max(giver.takers, 1) + 1);
  const auto class_at = [&](std::size_t position) -> const std::string& {
    return record.cases[giver.tests[position]].test.classname;
  };

  std::size_t best = 0;
  double best_miss = weight_left;
  double weight = 0;
  for (std::size_t first = giver.tests.size();
       first-- > giver.done + kept_tests && weight - fair < best_miss;) {
    weight += pace.weight(giver.tests[first]);
    if (!tied.empty() && tied[giver.tests[first]]) continue;
    const bool between_classes = class_at(first) != class_at(first - 1);
    if (job.split == Split::by_class && !between_classes) continue;
    // A cut inside a class runs its fixtures twice, so one between classes may be a little less even.
    const double miss = std::abs(weight - fair) + (between_classes ? 0 : 0.05 * fair);
    if (miss >= best_miss) continue;
    best_miss = miss;
    best = giver.tests.size() - first;
  }
  return best;
}

}  // namespace coord::schedule
