#pragma once

#include <string>

#include "coordinator/record/run_record.hpp"
#include "coordinator/terminal/activity.hpp"
#include "coordinator/terminal/screen.hpp"
#include "coordinator/terminal/style.hpp"

/// The text for a run that is under way.
namespace coord::terminal {

struct Moment {
  const RunRecord& run;
  const Activity& activity;
  Seconds now{};
  Seconds remaining = never;  ///< `never` without a forecast.
};

/// The bar, the counts, the nodes and the longest-running tests. It takes at most half of the screen's rows,
/// and one column less than the screen has.
Strings live_view(const Moment& moment, Size size, const Style& style);

/// One line for a log.
std::string progress_line(const Moment& moment, const Style& style);

/// All that is running, and why the rest waits.
std::string status_text(const Moment& moment, const Strings& why_waiting, const Style& style);

/// "10 passed, 2 failed, 1 skipped".
std::string counts_text(const Counts& counts, const Style& style);

}  // namespace coord::terminal
