#pragma once

#include <string>

#include "coordinator/record/run_record.hpp"

namespace coord::analysis {

/// A case of a record, which must outlive it.
struct CaseRef {
  const Job* job = nullptr;
  const CaseRecord* record = nullptr;

  std::string label() const { return job->with_variant(record->test.id); }
  std::string file() const { return job->file_of(record->test.id); }
};

/// `--fail-fast` reports such tests as skipped.
inline bool was_not_reached(const Result& result) {
  return never_ran(result) || (result.outcome == Outcome::skipped && result.message.starts_with("not run: "));
}

/// Red, and not for want of a machine or of time.
inline bool is_failure(const Result& result) { return is_red(result.outcome) && !never_ran(result); }

}  // namespace coord::analysis
