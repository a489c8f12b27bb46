#pragma once

#include <string>

#include "coordinator/analysis/findings.hpp"

namespace coord::report {

/// The run as assets/data.js reads it: a line of JSON for each job, and a last one for all else.
std::string page_data(const RunRecord& run, const analysis::Findings& findings);

}  // namespace coord::report
