#include "tests/sim/order.hpp"

#include <algorithm>

namespace coord::sim {
namespace {

JobId add_command(Story& story, Random& random, std::vector<Predecessor> after) {
  const auto id = static_cast<JobId>(story.plan.jobs.size());
  Job job{.launch = {.runner = Runner::command, .file = fmt::format("f{}", id)},
          .retries = random.between(0, 1),
          .after = std::move(after)};
  Needs& needs = job.needs;
  if (random.chance(0.3)) needs.gpus = GpuCount::range;
  if (random.chance(0.1) && !story.first_gpu_is_sick)
    needs = {.gpus = GpuCount::range, .min_gpus = 2, .max_gpus = 2};
  if (random.chance(0.2)) needs.run_locks = {"database"};
  if (random.chance(0.2)) needs.cpu_slots = 2;
  needs.whole_run = random.chance(0.05);
  const Temper temper = random.chance(0.8) ? Temper::passes : static_cast<Temper>(random.between(1, 4));
  story.files[job.file()].tests = {{job.file() + "::t", temper, random.time(0, 3)}};
  story.estimates.push_back({.work = Seconds(random.fraction()), .known = random.chance(0.5)});
  story.plan.jobs.push_back(std::move(job));
  return id;
}

bool has_ended_on(const RunRecord& run, JobId job, std::optional<NodeId> node) {
  return std::ranges::any_of(run.jobs[job].attempts, [&](AttemptId id) {
    const AttemptRecord& attempt = run.attempts.at(id);
    return attempt.ended && !attempt.ended->interrupted &&
           attempt.started.node == node.value_or(attempt.started.node);
  });
}

bool counts(const RunRecord& run, AttemptId id) {
  return !std::holds_alternative<event::role::Discard>(run.open_attempts.at(id).assigned.role);
}

bool is_red_job(const RunRecord& run, JobId job) {
  return std::ranges::any_of(run.jobs[job].cases, &CaseRecord::red);
}

/// Itself, or through a job that it needs repeated on a new node.
bool needs_failed_set_up(const RunRecord& run, JobId job) {
  return std::ranges::any_of(run.plan.jobs[job].after, [&](const Predecessor& earlier) {
    return (earlier.must_pass && is_red_job(run, earlier.job)) ||
           (earlier.uses_files && !earlier.cleans_up && has_ended_on(run, earlier.job, std::nullopt) &&
            needs_failed_set_up(run, earlier.job));
  });
}

}  // namespace

void add_ordered_jobs(Story& story, Random& random) {
  if (story.kind == Kind::hive || story.kind == Kind::crowd) return;
  const auto first = static_cast<int>(story.plan.jobs.size());
  const auto maybe_an_earlier_job = [&]() -> std::vector<Predecessor> {
    const int last = static_cast<int>(story.plan.jobs.size()) - 1;
    if (last < first || random.chance(0.7)) return {};
    return {{.job = static_cast<JobId>(random.between(first, last)), .same_node = true, .uses_files = true}};
  };
  for (int fixtures = random.between(1, 3); fixtures > 0; --fixtures) {
    const bool bound = random.chance(0.8);
    const JobId set_up = add_command(story, random, maybe_an_earlier_job());
    std::vector<Predecessor> before_clean_up{
        {.job = set_up, .same_node = bound, .uses_files = bound, .cleans_up = true}};
    for (int users = random.between(0, 4); users > 0; --users) {
      std::vector<Predecessor> after = maybe_an_earlier_job();
      after.push_back({.job = set_up, .must_pass = true, .same_node = bound, .uses_files = bound});
      before_clean_up.push_back({.job = add_command(story, random, std::move(after)), .same_node = bound});
    }
    if (random.chance(0.7)) add_command(story, random, std::move(before_clean_up));
  }
}

void check_neighbours(const RunRecord& run, const event::AttemptStarted& started) {
  const Job& job = run.plan.jobs[started.job];
  for (const auto& [id, attempt] : run.attempts) {
    if (attempt.ended) continue;
    const Job& other = run.plan.jobs[attempt.started.job];
    const bool share_lock = !job.needs.run_locks.empty() && job.needs.run_locks == other.needs.run_locks;
    const bool are_in_a_row = std::ranges::count(job.after, attempt.started.job, &Predecessor::job) > 0 ||
                              std::ranges::count(other.after, started.job, &Predecessor::job) > 0;
    if (share_lock || job.needs.whole_run || other.needs.whole_run ||
        (are_in_a_row && counts(run, id) && counts(run, started.attempt)))
      throw Error("{} runs beside {}", job.file(), other.file());
  }
}

void check_order(const RunRecord& run, const event::AttemptAssigned& assigned) {
  if (run.open_attempts.contains(assigned.attempt)) return;
  const Job& job = run.plan.jobs[assigned.job];
  for (const Predecessor& earlier : job.after) {
    const std::string& name = run.plan.jobs[earlier.job].file();
    if (!run.jobs[earlier.job].ended) throw Error("{} starts before {} has ended", job.file(), name);
    if (earlier.must_pass && is_red_job(run, earlier.job))
      throw Error("{} starts, though {} has failed", job.file(), name);
    if (earlier.uses_files && !earlier.cleans_up && has_ended_on(run, earlier.job, std::nullopt) &&
        !has_ended_on(run, earlier.job, assigned.node))
      throw Error("{} starts on a node where {} has not run", job.file(), name);
  }
}

bool has_failed_set_up(const RunRecord& run, JobId job) {
  const auto is_unrun = [](const CaseRecord& test) { return test.result().type == error_type::not_run; };
  return std::ranges::any_of(run.jobs[job].cases, is_unrun) && needs_failed_set_up(run, job);
}

}  // namespace coord::sim
