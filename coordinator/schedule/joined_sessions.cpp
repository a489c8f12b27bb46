#include "coordinator/schedule/joined_sessions.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace coord::schedule {
namespace {

/// Whether one process can stand for those of both.
bool start_alike(const Job& one, const Job& other) {
  const auto start_of = [](const Job& job) {
    const Launch& launch = job.launch;
    return std::tie(job.variant, job.needs.when, launch.python, launch.cwd, launch.env, launch.args,
                    launch.setup, launch.wrapper, job.needs.nodes);
  };
  return start_of(one) == start_of(other);
}

void add_missing(Strings& list, const Strings& more) {
  for (const std::string& item : more) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  }
}

/// Gives the session whatever one of its files needs.
void absorb(Job& session, const Job& job) {
  const auto gpus_of = [](const Needs& needs) {
    return std::tuple(needs.gpus == GpuCount::all, needs.min_gpus, needs.gpus == GpuCount::automatic);
  };
  Needs& needs = session.needs;
  if (gpus_of(needs) < gpus_of(job.needs)) {
    needs.gpus = job.needs.gpus;
    needs.min_gpus = job.needs.min_gpus;
    needs.max_gpus = job.needs.max_gpus;
  }
  needs.exclusive = std::max(needs.exclusive, job.needs.exclusive);
  // What one of its files says tells nothing of the others.
  needs.gpu_memory = needs.gpu_memory && job.needs.gpu_memory
                         ? std::max(needs.gpu_memory, job.needs.gpu_memory)
                         : std::nullopt;
  add_missing(needs.locks, job.needs.locks);
  add_missing(needs.run_locks, job.needs.run_locks);
  needs.whole_run = needs.whole_run || job.needs.whole_run;
  add_missing(session.launch.artifacts, job.launch.artifacts);
  Timeouts& timeouts = session.launch.timeouts;
  timeouts.test = std::max(timeouts.test, job.launch.timeouts.test);
  timeouts.start = std::max(timeouts.start, job.launch.timeouts.start);
  timeouts.exit = std::max(timeouts.exit, job.launch.timeouts.exit);
  session.launch.cold = session.launch.cold || job.launch.cold;
  session.retries = std::min(session.retries, job.retries);
  session.rank = std::max(session.rank, job.rank);
  session.split = Split::no;
}

}  // namespace

bool Sessions::release() {
  if (held_.empty() || !(state_.attempts.empty() || all_jobs_have_spoken())) return false;
  const std::vector<Members> sessions = group();
  std::map<std::string, Members> leaders_by_tie;
  for (const Members& members : sessions) {
    for (const JobId job : members) {
      for (const SessionTie& tie : held_.at(job)) {
        Members& leaders = leaders_by_tie[tie.name];
        if (leaders.empty() || leaders.back() != members.front()) leaders.push_back(members.front());
        if (!tie.only_once || leaders.size() == 1) continue;
        throw Refusal("{} and {} differ in their variant, `env` or `args`, yet need one session, since {}",
                      state_.run.plan.jobs[leaders.front()].label(), state_.run.plan.jobs[job].label(),
                      tie.reason);
      }
    }
  }
  for (const Members& members : sessions) start(members, leaders_by_tie);
  held_.clear();
  return true;
}

bool Sessions::all_jobs_have_spoken() {
  const RunRecord& run = state_.run;
  for (; spoken_ < run.jobs.size(); ++spoken_) {
    const Job& job = run.plan.jobs[spoken_];
    const bool may_join = job.launch.runner == Runner::pytest && job.launch.collects() && !job.joined;
    if (may_join && !run.jobs[spoken_].digest && !run.jobs[spoken_].ended && !holds(spoken_)) return false;
  }
  // A taker that was started beside a job's first process is still on its way out.
  return std::ranges::all_of(held_,
                             [&](const auto& entry) { return state_.jobs[entry.first].attempts.empty(); });
}

std::vector<Sessions::Members> Sessions::group() const {
  std::map<std::string_view, Members> by_tie;
  std::set<JobId> left;
  for (const auto& [job, ties] : held_) {
    left.insert(job);
    for (const SessionTie& tie : ties) by_tie[tie.name].push_back(job);
  }
  std::vector<Members> sessions;
  while (!left.empty()) {
    Members members{left.extract(left.begin()).value()};
    const Job& first = state_.run.plan.jobs[members.front()];
    std::set<std::string_view> followed;
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const SessionTie& tie : held_.at(members[next])) {
        if (!followed.insert(tie.name).second) continue;
        for (const JobId other : by_tie.at(tie.name)) {
          if (start_alike(first, state_.run.plan.jobs[other]) && left.erase(other) > 0)
            members.push_back(other);
        }
      }
    }
    std::ranges::sort(members);
    sessions.push_back(std::move(members));
  }
  return sessions;
}

void Sessions::start(const Members& members, const std::map<std::string, Members>& leaders_by_tie) {
  const JobId leader = members.front();
  Job session = state_.run.plan.jobs[leader];
  session.joined = Members(members.begin() + 1, members.end());
  for (const JobId job : *session.joined) absorb(session, state_.run.plan.jobs[job]);
  std::set<std::string> files;
  for (const JobId job : members) {
    files.insert(state_.run.plan.jobs[job].file());
    // What cannot share a process must at least not run beside it.
    for (const SessionTie& tie : held_.at(job)) {
      if (leaders_by_tie.at(tie.name).size() > 1) add_missing(session.needs.locks, {tie.name});
    }
  }
  if (files.size() > 1) {
    const auto tie = std::ranges::max_element(held_.at(leader), {}, &SessionTie::only_once);
    state_.sink.emit(
        event::Warning{leader, fmt::format("it runs in one process with {}, since {}",
                                           counted(files.size() - 1, "other file"), tie->reason)});
  }
  state_.sink.emit(event::JobsJoined{leader, std::move(session)});
  state_.read_job(leader);
  state_.enqueue({.job = leader});
}

}  // namespace coord::schedule
