#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/schedule/scheduler_state.hpp"

/// Tells the user why work has not started, or never will.
namespace coord::schedule {

/// The reason, if a job's whole file is skipped wherever it might have run.
using WhySkipped = std::function<std::optional<std::string>(JobId)>;

/// A line for each kind of waiting work, the most urgent first. `reserved` is being emptied for a wide job.
Strings explain_backlog(const SchedulerState& state, std::optional<NodeId> reserved);

/// For work that no node can take: skipped where its `when` holds nowhere or `why_skipped` knows a reason,
/// and otherwise not run. `offers` are of agents that exist, whether or not they have joined.
Result result_of_stranded(const SchedulerState& state, const WorkItem& item, const WhySkipped& why_skipped,
                          const std::vector<Offer>& offers);

}  // namespace coord::schedule
