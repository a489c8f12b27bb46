#include "coordinator/suite/selection/unmatched_ids.hpp"

#include <map>

#include "common/model/gtest_ids.hpp"

namespace coord::suite {
namespace {

/// Adds the id, and each start of it that covers it: its classes, and its name without parameters.
void add_covering_ids(const std::string& id, std::set<std::string>& ids) {
  for (std::size_t at = 0; at < id.size(); ++at) {
    if (id[at] == '[' || id.compare(at, 2, "::") == 0) ids.insert(id.substr(0, at));
  }
  ids.insert(id);
}

/// GoogleTest's names may hold dots themselves, so each is tried as the end of the suite.
void add_gtest_ids(const std::string& id, const std::string& file, std::set<std::string>& ids) {
  for (auto dot = id.find('.', file.size()); dot != std::string::npos; dot = id.find('.', dot + 1)) {
    for (std::string& covering : gtest_ids(id.substr(0, dot), id.substr(dot + 1)))
      ids.insert(std::move(covering));
  }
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
      if (job.launch.runner == Runner::gtest) add_gtest_ids(id, job.file(), found);
    }
  }
  std::vector<UnmatchedId> unmatched;
  for (const auto& [id, job] : asked) {
    if (!found.contains(id)) unmatched.push_back({job, id});
  }
  return unmatched;
}

}  // namespace coord::suite
