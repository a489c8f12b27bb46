#include "coordinator/suite/unmatched_ids.hpp"

#include <map>

namespace coord::suite {
namespace {

/// Adds the id, and each start of it that covers it: its classes, and its name without parameters.
void add_covering_ids(const std::string& id, std::set<std::string>& ids) {
  for (std::size_t at = 0; at < id.size(); ++at) {
    if (id[at] == '[' || id.compare(at, 2, "::") == 0) ids.insert(id.substr(0, at));
  }
  ids.insert(id);
}

}  // namespace

std::vector<UnmatchedId> unmatched_ids(const Plan& plan, const std::function<Strings(JobId)>& ids_of,
                                       std::set<std::string> found) {
  std::map<std::string, JobId> asked;
  for (JobId number = 0; number < plan.jobs.size(); ++number) {
    const Job& job = plan.jobs[number];
    Strings own;
    for (const TestFilter& filter : job.launch.selection.all_of)
      own.insert(own.end(), filter.ids.begin(), filter.ids.end());
    if (own.empty() && !job.joined) continue;
    for (const std::string& id : own) asked.emplace(id, number);
    for (const std::string& id : ids_of(number)) {
      // A case for the whole file, such as a failed import, speaks for all its tests.
      if (id == job.file() || !job.launch.collects()) found.insert(own.begin(), own.end());
      add_covering_ids(id, found);
    }
  }
  std::vector<UnmatchedId> unmatched;
  for (const auto& [id, job] : asked) {
    if (!found.contains(id)) unmatched.push_back({job, id});
  }
  return unmatched;
}

}  // namespace coord::suite
