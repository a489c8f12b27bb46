#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "common/model/job.hpp"
#include "tests/sim/random.hpp"

namespace coord::sim {

enum class Temper { passes, fails, crashes, flaky };

struct StoryTest {
  Temper temper = Temper::passes;
  Seconds time{};
  std::string classname;
};

struct Weather {
  double loss = 0;
  double duplication = 0;
  Seconds longest_delay{};
  /// Each of these per second.
  double partitions = 0;
  double agent_restarts = 0;
  double coordinator_restarts = 0;
  double worker_crashes = 0;  ///< Per test.
  Seconds calm_from{};
};

/// All that a seed decides before the run: the cluster, the suite and the rates of faults.
struct Story {
  explicit Story(Random& random);

  std::vector<Offer> offers;
  Plan plan;
  std::vector<Estimate> estimates;
  std::map<std::string, std::map<std::string, StoryTest>> tests;  ///< By file, then by id.
  int repeat = 1;
  bool first_gpu_is_sick = false;  ///< That of the first agent.
  Weather weather;
  Seconds node_timeout{};
};

}  // namespace coord::sim
