#pragma once

#include <optional>
#include <set>
#include <string>

#include "coordinator/terminal/causes.hpp"
#include "coordinator/terminal/settings.hpp"

namespace coord::terminal {

/// What was red in the run before, by `Job::with_variant(id)`. Nothing if there was no such run.
using PreviousFailures = std::optional<std::set<std::string>>;

enum class Reports { written, missing };

/// For a run that has ended. What matters most comes last, where the eye falls.
std::string summary_text(const RunRecord& run, const Findings& findings, const PreviousFailures& previous,
                         const Settings& settings, Reports reports = Reports::written);

/// "FAILED  10 passed, 2 failed in 12.3s on 4 nodes".
std::string verdict_line(const RunRecord& run, const Style& style);

}  // namespace coord::terminal
