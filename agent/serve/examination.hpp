#pragma once

#include "agent/devices/monitor.hpp"
#include "common/model/diagnosis.hpp"

/// An agent's answers to `coord doctor`.
namespace coord::serve {

/// Detection, the proofs, and whether memory readings follow what a process takes. Throws an `Error`.
msg::Examined examine_gpus(devices::Machine& machine, devices::Monitor& monitor);

/// Disk space and limits. `root` is the suite's folder, if the agent has one.
Diagnoses examine_system(const Offer& offer, const std::optional<fs::path>& root);

}  // namespace coord::serve
