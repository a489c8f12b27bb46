#pragma once

#include <string>
#include <vector>

#include "coordinator/record/run_record.hpp"

namespace coord::terminal {

/// A case of a record, which must outlive it.
struct CaseRef {
  const Job* job = nullptr;
  const CaseRecord* record = nullptr;

  std::string label() const { return job->with_variant(record->test.id); }
};

struct Cause {
  std::string headline;  ///< That of its first case.
  std::vector<CaseRef> cases;
};

/// The cases of an ended run that need a word in the summary. Causes with more cases come first.
struct Findings {
  std::vector<Cause> failed;
  std::vector<Cause> not_run;
  std::vector<CaseRef> flaky;
};

Findings findings_of(const RunRecord& run);

/// Why a test is red or skipped, in one short and safe line: "KeyError: 'x'".
std::string headline_of(const Result& result);
/// Equal for headlines that differ only in addresses, ports, sizes and the like.
std::string cause_key(std::string_view headline);

bool never_ran(const Result& result);

/// "node-3, GPU 2: ...", without the place if the fault's text begins with it.
std::string describe_fault(const event::Fault& fault);

}  // namespace coord::terminal
