#pragma once

#include "coordinator/schedule/attempt.hpp"

/// Which results are no outcome, because neighbours on the GPU may have caused them.
namespace coord::schedule {

enum class Doubt {
  none,
  skip,     ///< One that the test is not known to have alone. An expected failure counts as one.
  failure,  ///< Also a crash, a timeout, or a pass that needed a plugin's rerun.
};

/// `earlier` holds the red tries before `result` in the same process.
Doubt doubt_about(const RunRecord& run, const Attempt& attempt, const std::string& id, const Result& result,
                  const std::vector<Result>& earlier);

/// Only a hint, for how many workers to allow. A lack of memory also hides behind other words.
bool speaks_of_memory(const Result& result);

}  // namespace coord::schedule
