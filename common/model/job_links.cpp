#include "common/model/job_links.hpp"

#include <map>
#include <numeric>

namespace coord {

std::vector<std::vector<JobId>> jobs_on_one_node(const std::vector<Job>& jobs) {
  std::vector<JobId> parents(jobs.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](JobId job) {
    while (parents[job] != job) job = parents[job] = parents[parents[job]];
    return job;
  };
  for (JobId job = 0; job < jobs.size(); ++job) {
    for (const Predecessor& earlier : jobs[job].after) {
      if (!earlier.same_node) continue;
      const JobId root = root_of(earlier.job);
      parents[root_of(job)] = root;
    }
  }
  std::map<JobId, std::vector<JobId>> by_root;
  for (JobId job = 0; job < jobs.size(); ++job) by_root[root_of(job)].push_back(job);
  std::vector<std::vector<JobId>> groups;
  for (auto& [root, members] : by_root) {
    if (members.size() > 1) groups.push_back(std::move(members));
  }
  return groups;
}

}  // namespace coord
