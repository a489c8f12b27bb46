#pragma once

#include "agent/jobs/attempt.hpp"

namespace coord::jobs {

/// Asks pytest which files it would collect. The answer is `Listed` or `Unfit`.
msg::ToCoordinator list_files(const SlotResources& resources, const Lease& lease, const msg::List& list);

/// The suite's defaults, as they hold for a pytest job without a file.
Launch default_launch(const RunSetup& setup);

}  // namespace coord::jobs
