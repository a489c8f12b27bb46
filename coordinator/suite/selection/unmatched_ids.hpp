#pragma once

#include <functional>
#include <set>

#include "common/model/job.hpp"

namespace coord::suite {

/// An id that a job was narrowed to, and that no job has.
struct UnmatchedId {
  JobId job = 0;
  std::string id;
};

/// `ids_of` gives a job's cases. `found` are ids that exist though they may not have been selected.
std::vector<UnmatchedId> unmatched_ids(const Plan& plan, const std::function<Strings(JobId)>& ids_of,
                                       std::set<std::string> found);

}  // namespace coord::suite
