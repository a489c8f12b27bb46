#pragma once

#include <optional>
#include <vector>

#include "common/model/estimate.hpp"
#include "coordinator/record/run_record.hpp"

namespace coord::schedule {

/// A job without per-test times is modelled as equal tests of at most this length.
inline constexpr Seconds modelled_test_time{5};

struct Scenario {
  Plan plan;
  std::vector<event::NodeJoined> nodes;
  std::vector<Estimate> estimates;  ///< What the scheduler knows, per job.
  std::vector<Estimate> truth;      ///< What the jobs really take, start-up included.
};

struct Forecast {
  RunRecord run;  ///< Of the modelled run.
  Seconds makespan{};
  Seconds total_work{};                 ///< All tests, and one start for each job.
  Seconds lower_bound{};                ///< That work, spread evenly over the slots that it can use.
  std::optional<Seconds> sharing_gain;  ///< What `--slots-per-gpu auto` would save.
};

/// Drives the real scheduler on a simulated clock.
Forecast forecast(Scenario scenario);

}  // namespace coord::schedule
