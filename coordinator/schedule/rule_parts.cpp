#include "coordinator/schedule/rule_parts.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace coord::schedule {
namespace {

/// A file may define other tests under other variables, arguments or GPUs.
bool collect_alike(const Job& one, const Job& other) {
  const auto inputs_of = [](const Job& job) {
    const Launch& launch = job.launch;
    const Needs& needs = job.needs;
    return std::tie(launch.runner, launch.python, launch.cwd, launch.env, launch.args, launch.wrapper,
                    launch.setup, needs.gpus, needs.min_gpus, needs.max_gpus, needs.when, needs.nodes);
  };
  return inputs_of(one) == inputs_of(other);
}

}  // namespace

RuleParts::RuleParts(SchedulerState& state) : state_(state) {
  const RunRecord& run = state.run;
  std::map<std::string, JobId> main_jobs;
  for (JobId id = 0; id < run.jobs.size(); ++id) {
    const Job& job = run.plan.jobs[id];
    if (job.part == 0 && !job.launch.selection.none_of.empty() && has_python_worker(job.launch))
      main_jobs.emplace(job.label(), id);
  }
  for (JobId id = 0; id < run.jobs.size() && !main_jobs.empty(); ++id) {
    const Job& job = run.plan.jobs[id];
    const auto main = job.part > 0 ? main_jobs.find(job.label()) : main_jobs.end();
    if (main == main_jobs.end() || !collect_alike(job, run.plan.jobs[main->second])) continue;
    parts_[main->second].push_back(id);
    const JobRecord& main_record = run.jobs[main->second];
    const bool has_begun = run.jobs[id].ended || !run.jobs[id].attempts.empty() || main_record.ended ||
                           !main_record.attempts.empty();
    // One that has had tests before may have none now, but the run must not wait for it if it has.
    const Pace& pace = state.jobs[id].pace;
    const bool is_urgent = pace.known() && (pace.expected() >= job.split_over || is_wide(state.needs_of(id)));
    if (!has_begun && !is_urgent) undecided_.insert(id);
  }
  held_ = undecided_;
}

std::vector<JobId> RuleParts::spared_by(JobId main) const {
  const auto found = parts_.find(main);
  if (found == parts_.end()) return {};
  std::vector<JobId> spared = found->second;
  std::erase_if(spared, [&](JobId part) {
    return !state_.run.jobs[part].ended || !state_.run.jobs[part].attempts.empty();
  });
  return spared;
}

void RuleParts::on_collected(const Attempt& main, const msg::Collected& collected) {
  decide(main.job, [&](JobId part) {
    // A file may define a rule's large tests only if it finds enough free memory.
    if (!collected.set_apart || (main.had_neighbours && state_.jobs[part].pace.known())) return true;
    // Part N is the Nth thing that the main job leaves out.
    const auto place = static_cast<std::uint32_t>(state_.run.plan.jobs[part].part - 1);
    return std::ranges::count(*collected.set_apart, place) > 0;
  });
}

void RuleParts::on_untold(JobId main) {
  decide(main, [](JobId) { return true; });
}

void RuleParts::decide(JobId main, const std::function<bool(JobId part)>& may_have_tests) {
  const auto found = parts_.find(main);
  if (found == parts_.end()) return;
  for (const JobId part : found->second) {
    if (undecided_.erase(part) == 0) continue;
    if (may_have_tests(part)) {
      let_go(part);
    } else {
      held_.erase(part);
      state_.end_if_done(part);
    }
  }
}

/// Wide jobs go first since machines are empty then. Now they are not, and to empty one would leave its slots
/// idle for as long as its longest job takes.
void RuleParts::let_go(JobId part) {
  if (is_wide(state_.needs_of(part))) {
    wide_.push_back(part);
  } else {
    due_.push_back(part);
  }
}

std::vector<JobId> RuleParts::take_due() {
  const bool is_idle = state_.attempts.empty() && state_.backlog.empty();
  if (!wide_.empty() && (is_idle || state_.pool.find(state_.needs_of(wide_.front())))) {
    do {
      due_.push_back(wide_.front());
      wide_.pop_front();
    } while (is_idle && !wide_.empty());
  }
  for (const JobId part : due_) held_.erase(part);
  return std::exchange(due_, {});
}

}  // namespace coord::schedule
