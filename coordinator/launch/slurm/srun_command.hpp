#pragma once

#include <set>

#include "coordinator/launch/starter.hpp"

namespace coord::launch {

/// Whether coord runs in an allocation that someone else has made.
bool in_allocation();

/// The most that one srun can ask for of these nodes, given the user's options.
NodeCount possible_request(NodeCount nodes, const LaunchOptions& options);

/// An srun for one agent on each node, whose output a `SlurmStep` reads.
ProcessOptions srun_process(const AgentStart& order, NodeCount nodes, const std::set<std::string>& excluded,
                            const LaunchOptions& options);

}  // namespace coord::launch
