#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/model/estimate.hpp"
#include "common/model/job.hpp"
#include "tests/sim/random.hpp"

namespace coord::sim {

enum class Temper {
  passes,
  fails,
  crashes,
  flaky,
  skips,
  hangs,
  resets_hive,     ///< All GPUs of its node.
  needs_previous,  ///< It passes only where the test before it has run.
};

enum class FileTemper {
  sound,
  skipped,
  bad_import,
  crashes_at_import,
  flaky_import,
  dies_at_exit,
  flaky_exit,
  has_fixture,  ///< Its first test in each process sets up a fixture that has a teardown.
  leaks,        ///< The same, and that teardown fails in a process that has run the file's first test.
};

struct StoryTest {
  std::string id;
  Temper temper = Temper::passes;
  Seconds time{};
  std::string classname;
};

struct StoryFile {
  FileTemper temper = FileTemper::sound;
  std::vector<StoryTest> tests;    ///< By ascending id.
  std::uint64_t device_bytes = 0;  ///< What each of its processes really takes.
  bool rule_matches = false;       ///< A rule sets tests of it apart, and there are some.

  std::size_t index_of(const std::string& id) const;
};

struct Weather {
  double loss = 0;
  double duplication = 0;
  Seconds longest_delay{0.001};
  /// Each of these per second.
  double partitions = 0;
  double agent_restarts = 0;
  double coordinator_restarts = 0;
  double worker_crashes = 0;  ///< Per test.
  Seconds calm_from{};
  bool reorders = true;  ///< Frames of one connection, which a sound network never does.
};

enum class Kind {
  stormy,
  /// Nothing goes wrong but the coordinator, so no result may be lost, and a spare agent is always in reach.
  coordinator_only,
  /// A node of eight GPUs, and sound tests but for one that resets them all.
  hive,
  /// No faults, and a job that needs all of every node while many small ones wait behind it.
  crowd,
};

/// All that a seed decides before the run: the cluster, the suite and the rates of faults.
struct Story {
  /// With `packs_gpus`, GPUs are shared and files take memory on them.
  Story(Random& random, bool packs_gpus);
  void make_elastic(Random& random);
  /// Gives some of its jobs several nodes, or turns it into a crowd.
  void add_groups(Random& random);

  /// A part that a rule sets apart counts as a file of its own.
  const StoryFile& file_of(const Launch& launch) const;

  Kind kind = Kind::stormy;
  std::vector<Offer> offers;
  int nodes = 1;  ///< How many of them the run asks for.
  int min_nodes = 1;
  bool needs_all_at_once = false;
  std::map<std::string, Strings> required_labels;
  Seconds wait{10 * 60};
  Plan plan;
  std::vector<Estimate> estimates;
  std::map<std::string, StoryFile> files;
  int repeat = 1;
  bool first_gpu_is_sick = false;  ///< That of the first agent.
  Seconds driver_notices = never;  ///< That it is sick.
  Weather weather;
  Seconds node_timeout{};
  /// Its machines come from a queue. One that is given back stays away until it is asked for again.
  bool elastic = false;
  Seconds allocation = never;  ///< How long each of an elastic run's agents is said to have.
};

}  // namespace coord::sim
