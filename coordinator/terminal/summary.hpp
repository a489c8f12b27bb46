#pragma once

#include <string>

#include "coordinator/terminal/causes.hpp"
#include "coordinator/terminal/settings.hpp"

namespace coord::terminal {

enum class Reports { written, missing };

/// For a run that has ended. What matters most comes last, where the eye falls.
std::string summary_text(const RunRecord& run, const analysis::Findings& findings, const Settings& settings,
                         Reports reports = Reports::written);

/// The part of that which is about failures and their comparison.
std::string failures_text(const RunRecord& run, const analysis::Findings& findings, const Settings& settings);

/// "FAILED  10 passed, 2 failed in 12.3s on 4 nodes".
std::string verdict_line(const RunRecord& run, const Style& style);

}  // namespace coord::terminal
