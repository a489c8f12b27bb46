#pragma once

#include <vector>

#include "coordinator/record/run_record.hpp"
#include "coordinator/store/history/database.hpp"

namespace coord::store {

/// The pasts of the run's tests that have a failed try, inside a `Database::read`.
std::vector<event::PastRecalled> recall_pasts(Database& database, const RunRecord& run);

}  // namespace coord::store
