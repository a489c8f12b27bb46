#include "coordinator/suite/ctest/ctest_order.hpp"

#include <algorithm>
#include <set>

#include "common/base/error.hpp"

namespace coord::suite {
namespace {

bool share_one(const Strings& some, const Strings& others) {
  return std::ranges::find_first_of(some, others) != some.end();
}

/// CTest does not say whether tests pass files, so any two in a row may.
Predecessor link_of(const CtestList& list, const Job& job, const Job& earlier) {
  const CtestEntry& entry = list.tests.at(job.file());
  const CtestEntry& before = list.tests.at(earlier.file());
  const bool same_node = job.same_node && earlier.same_node;
  const bool sets_up = share_one(entry.fixtures_required, before.fixtures_set_up);
  const bool cleans_up = share_one(entry.fixtures_cleaned_up, before.fixtures_set_up);
  const bool only_waits =
      !sets_up && !cleans_up && share_one(entry.fixtures_cleaned_up, before.fixtures_required);
  return {.must_pass = sets_up && !job.launch.ctest->disabled,
          .same_node = same_node,
          .uses_files = same_node && !only_waits,
          .cleans_up = cleans_up};
}

/// A test follows the other in its own variant, or else in all.
void link_jobs(const CtestList& list, std::vector<Job>& jobs) {
  for (Job& job : jobs) {
    if (!job.launch.ctest) continue;
    const Strings& depends = list.tests.at(job.file()).depends;
    for (const std::string& name : std::set(depends.begin(), depends.end())) {
      const auto variants = std::ranges::equal_range(jobs, name, {}, &Job::file);
      const bool has_twin = std::ranges::count(variants, job.variant, &Job::variant) > 0;
      for (Job& earlier : variants) {
        if (!earlier.launch.ctest || (has_twin && earlier.variant != job.variant)) continue;
        Predecessor& link = job.after.emplace_back(link_of(list, job, earlier));
        link.job = static_cast<JobId>(&earlier - jobs.data());
        job.launch.ctest->shares_tmp = earlier.launch.ctest->shares_tmp = true;
        earlier.launch.ctest->keeps_processes |= link.uses_files || link.must_pass;
      }
    }
  }
}

/// Each of the jobs that are `left` has a predecessor among them.
[[noreturn]] void refuse_cycle(const std::vector<Job>& jobs, const std::vector<std::size_t>& left) {
  const auto is_left = [&](JobId job) { return left[job] > 0; };
  std::vector<JobId> path;
  JobId job = 0;
  while (!is_left(job)) ++job;
  for (; std::ranges::count(path, job) == 0;
       job = std::ranges::find_if(jobs[job].after, is_left, &Predecessor::job)->job)
    path.push_back(job);
  Strings names;
  for (auto step = std::ranges::find(path, job); step != path.end(); ++step)
    names.push_back(jobs[*step].file());
  throw Error(
      "CTest's tests in {} wait for each other: {} -> {}. Break that cycle in their DEPENDS or fixtures",
      jobs[job].launch.ctest->root, join(names, " -> "), names.front());
}

/// Each job comes after its predecessors.
std::vector<JobId> in_order(const std::vector<Job>& jobs) {
  std::vector<std::size_t> left(jobs.size());
  std::vector<std::vector<JobId>> successors(jobs.size());
  std::vector<JobId> order;
  for (JobId job = 0; job < jobs.size(); ++job) {
    left[job] = jobs[job].after.size();
    if (left[job] == 0) order.push_back(job);
    for (const Predecessor& earlier : jobs[job].after) successors[earlier.job].push_back(job);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const JobId job : successors[order[next]]) {
      if (--left[job] == 0) order.push_back(job);
    }
  }
  if (order.size() < jobs.size()) refuse_cycle(jobs, left);
  return order;
}

/// The highest `COST` goes first. These ranks are not above zero, so that those of the command line win.
void rank_by_cost(const CtestList& list, std::vector<Job>& jobs) {
  std::map<double, int, std::greater<>> ranks;
  for (const auto& [name, entry] : list.tests) ranks[entry.cost] = 0;
  int next = 0;
  for (auto& [cost, rank] : ranks) rank = next--;
  for (Job& job : jobs) {
    if (job.launch.ctest && job.rank == 0) job.rank = ranks.at(list.tests.at(job.file()).cost);
  }
}

}  // namespace

void order_ctest_jobs(const CtestList& list, std::vector<Job>& jobs) {
  link_jobs(list, jobs);
  rank_by_cost(list, jobs);
  std::vector<JobId> order = in_order(jobs);
  std::ranges::reverse(order);
  for (const JobId job : order) {
    for (const Predecessor& earlier : jobs[job].after)
      jobs[earlier.job].rank = std::max(jobs[earlier.job].rank, jobs[job].rank);
  }
}

}  // namespace coord::suite
