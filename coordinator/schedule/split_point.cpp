#include "coordinator/schedule/split_point.hpp"

#include <algorithm>
#include <optional>

namespace coord::schedule {
namespace {

constexpr Seconds least_gain{0.1};

Seconds current_rate(const Attempt& attempt, const Pace& pace, Seconds now) {
  return attempt.in_test() ? pace.rate(pace.weight(attempt.tests[attempt.done]), now - attempt.since)
                           : pace.rate();
}

void add_process(JobLoad& load, const Attempt& attempt, const Pace& pace, Seconds now) {
  const Seconds rate = current_rate(attempt, pace, now);
  ++load.processes;
  load.work += time_left(attempt, pace, now);
  load.rate = std::max(load.rate, rate);
  if (!has_tail(attempt) || !attempt.has_begun()) return;
  load.movable +=
      rate * (attempt.weight_left - pace.weight(std::span(attempt.tests).subspan(attempt.done, kept_tests)));
  load.movable_tests += attempt.tests.size() - attempt.done - kept_tests;
}

void add_takers(JobLoad& load, int count, Seconds start_left) {
  load.processes += count;
  load.takers += count;
  load.work += count * std::max(start_left, Seconds(0));
}

struct Cut {
  std::size_t least = 1;  ///< So many tests stay before it.
  double weight = 0;      ///< What it aims to leave before it.
  double class_bonus =
      0;  ///< A cut inside a class runs its fixtures twice, so one between two may miss by more.
  bool may_be_at_end = false;
};

/// The number of tests before the best cut.
std::optional<std::size_t> find_cut(std::span<const TestIndex> tests, const Cut& cut,
                                    const SchedulerState& state, JobId job) {
  const SchedulerState::JobState& job_state = state.jobs[job];
  const bool by_class = state.run.plan.jobs[job].split == Split::by_class;
  const auto class_at = [&](std::size_t position) -> const std::string& {
    return state.run.jobs[job].cases[tests[position]].test.classname;
  };
  std::optional<std::size_t> best;
  double best_miss = 0;
  double weight = 0;
  for (std::size_t count = 1; count <= tests.size() && (!best || weight - cut.weight < best_miss); ++count) {
    weight += job_state.pace.weight(tests[count - 1]);
    const bool at_end = count == tests.size();
    if (at_end ? !cut.may_be_at_end
               : count < cut.least || (!job_state.tied.empty() && job_state.tied[tests[count]]))
      continue;
    const bool between_classes = at_end || class_at(count) != class_at(count - 1);
    if (by_class && !between_classes) continue;
    const double miss = std::abs(weight - cut.weight) + (between_classes ? 0 : cut.class_bonus);
    if (best && miss > best_miss) continue;
    best_miss = miss;
    best = count;
  }
  return best;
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
         !attempt.wants_more && !attempt.with_other_pieces &&
         attempt.tests.size() > attempt.done + kept_tests;
}

JobLoad load_of(const SchedulerState& state, JobId job, Seconds now) {
  const SchedulerState::JobState& job_state = state.jobs[job];
  const Pace& pace = job_state.pace;
  const Seconds startup = state.startup_of(job);
  JobLoad load{.rate = pace.rate()};
  add_takers(load, job_state.queued_takers, startup);
  for (const AttemptId id : job_state.attempts) {
    const Attempt& attempt = state.attempts.at(id);
    if (!attempt.shares_job()) continue;
    if (attempt.is_new_taker()) {
      add_takers(load, 1, attempt.collected() ? Seconds(0) : startup - (now - attempt.since));
    } else {
      add_process(load, attempt, pace, now);
    }
  }
  const Seconds unassigned = load.rate * job_state.unassigned.weight();
  load.work += unassigned;
  load.movable += unassigned;
  load.movable_tests += job_state.unassigned.size();
  return load;
}

Seconds gain_from_taker(const JobLoad& load, const Job& job, const Pace& pace) {
  if (std::cmp_less_equal(load.movable_tests, load.takers)) return {};
  if (load.rate * pace.total_weight() < job.split_over) return {};
  const Seconds gain = std::min((load.work + pace.startup()) / (load.processes + 1) - pace.startup(),
                                load.movable / (load.takers + 1));
  return gain >= std::max(pace.startup() / 4, least_gain) ? gain : Seconds(0);
}

Seconds gain_from_taker(const Attempt& giver, const SchedulerState& state, Seconds now) {
  const Pace& pace = state.jobs[giver.job].pace;
  JobLoad load;
  if (giver.may_continue) {
    load = load_of(state, giver.job, now);
  } else {
    add_process(load, giver, pace, now);
    add_takers(load, giver.takers, pace.startup());
  }
  return gain_from_taker(load, state.run.plan.jobs[giver.job], pace);
}

bool has_tests_to_spare(const Attempt& giver, const SchedulerState& state, Seconds now) {
  return (giver.may_continue && state.jobs[giver.job].unassigned.size() > 0) ||
         tail_length(giver, Seconds(0), state, now) > 0;
}

Seconds least_part(const SchedulerState::JobState& job, Seconds now) {
  return std::max({job.pace.startup() / 8, (now - job.collected_at) / 100, least_gain});
}

/// Less than the share, so that a part which turns out long is not the last to end: the others cannot help
/// with it, since a process never goes back in its file. Yet each cut may part two tests that belong
/// together, so parts are as long as what is known of the tests allows.
Seconds part_for(Seconds share, const SchedulerState::JobState& job, Seconds now) {
  const Seconds watched = std::max({2 * (now - job.collected_at), 2 * job.pace.startup(), Seconds(1)});
  const Seconds part = job.pace.knows_tests() ? 0.75 * share : std::min(share / 2, watched);
  return std::min(std::max(part, least_part(job, now)), share);
}

std::size_t front_length(std::span<const TestIndex> tests, double weight, const SchedulerState& state,
                         JobId job) {
  const Cut cut{.weight = weight, .class_bonus = 0.25 * std::max(weight, 0.0), .may_be_at_end = true};
  return find_cut(tests, cut, state, job).value_or(0);
}

std::size_t tail_length(const Attempt& giver, Seconds keep, const SchedulerState& state, Seconds now) {
  if (!has_tail(giver)) return 0;
  const Pace& pace = state.jobs[giver.job].pace;
  const Seconds rate = current_rate(giver, pace, now);
  const double given =
      rate > Seconds(0) ? (time_left(giver, pace, now) - keep) / rate : giver.weight_left / 2;
  const double kept = std::max(giver.weight_left - given, 0.0);
  const auto left = std::span(giver.tests).subspan(giver.done);
  const Cut cut{.least = kept_tests,
                .weight = kept,
                .class_bonus = giver.may_continue ? 0.25 * kept : 0.05 * std::max(given, 0.0)};
  return left.size() - find_cut(left, cut, state, giver.job).value_or(left.size());
}

}  // namespace coord::schedule
