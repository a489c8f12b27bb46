#pragma once

#include <optional>
#include <vector>

#include "common/base/files.hpp"
#include "coordinator/record/events.hpp"

namespace coord::store {

/// What `coord status` shows of a run beyond its journal. The coordinator keeps it in the run's folder.
struct RunStatus {
  Seconds at{};  ///< On the run's clock.
  Seconds unix_time{};
  std::optional<Seconds> remaining;
  Strings why_waiting;
  std::vector<event::TestBegan> running;
  COORD_FIELDS(at, unix_time, remaining, why_waiting, running)
};

/// A failure is ignored, since the run does not depend on it.
void write_status(const fs::path& run, const RunStatus& status);
void remove_status(const fs::path& run);
/// Nothing if there is none that can be read.
std::optional<RunStatus> read_status(const fs::path& run);

}  // namespace coord::store
