#pragma once

#include <functional>

#include "common/model/job.hpp"

namespace coord::suite {

/// A warning for each id that was asked for and is in none of its file's jobs, since a mistyped one would
/// pass unseen beside others. `ids_of` gives the ids of a job's cases.
Strings unmatched_id_warnings(const Plan& plan, const std::function<Strings(JobId)>& ids_of);

}  // namespace coord::suite
