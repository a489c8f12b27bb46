#pragma once

#include <optional>

#include "agent/jobs/attempt_poller.hpp"
#include "agent/jobs/contexts.hpp"
#include "agent/runners/worker_protocol.hpp"

namespace coord::jobs::ranks {

/// The first argument that makes `coord-agent` call `runners::native_rank_main`.
inline constexpr const char* rank_role = "--as-rank";

/// The words that start the attempt's ranks on this node, whose `request` it completes. Throws an `Error`.
///
/// A Python rank is the interpreter itself. A compiled program needs a worker above each rank, but a tool
/// such as valgrind must have the program and not that worker. So if the wrapper turns out to start just one
/// process, this gives nothing, and an ordinary worker runs the wrapper as part of the program.
std::optional<Strings> rank_command(AttemptPoller& poller, const SlotContext& slot_context,
                                    const msg::Assign& assign, const JobContext& job_context,
                                    runners::WorkerRequest& request);

}  // namespace coord::jobs::ranks
