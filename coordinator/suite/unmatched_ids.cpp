#include "coordinator/suite/unmatched_ids.hpp"

#include <set>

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

Strings unmatched_id_warnings(const Plan& plan, const std::function<Strings(JobId)>& ids_of) {
  std::set<std::string> asked;
  std::set<std::string> found;
  for (JobId number = 0; number < plan.jobs.size(); ++number) {
    const Job& job = plan.jobs[number];
    Strings own;
    for (const TestFilter& filter : job.launch.selection.all_of)
      own.insert(own.end(), filter.ids.begin(), filter.ids.end());
    if (own.empty()) continue;
    asked.insert(own.begin(), own.end());
    for (const std::string& id : ids_of(number)) {
      // A case for the whole file, such as a failed import, speaks for all its tests.
      if (id == job.file() || !job.launch.collects()) found.insert(own.begin(), own.end());
      add_covering_ids(id, found);
    }
  }
  Strings warnings;
  for (const std::string& id : asked) {
    if (!found.contains(id)) warnings.push_back(id + " matched no test of this run");
  }
  return warnings;
}

}  // namespace coord::suite
