#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "common/model/launch.hpp"
#include "common/model/load.hpp"

namespace coord {

using JobId = std::uint32_t;      ///< A job's place in the plan.
using TestIndex = std::uint32_t;  ///< A case's place in its job.
using NodeId = std::uint32_t;     ///< From 0, one per stay of an agent in a run.
using AttemptId = std::uint32_t;  ///< From 0.

enum class GpuCount { automatic, range, all };
constexpr GpuCount last_of(GpuCount) { return GpuCount::all; }

enum class Exclusive { no, gpu, node };
constexpr Exclusive last_of(Exclusive) { return Exclusive::node; }

enum class Split { no, by_class, by_test };
constexpr Split last_of(Split) { return Split::by_test; }

enum class Isolate { file, test };
constexpr Isolate last_of(Isolate) { return Isolate::test; }

struct Needs {
  GpuCount gpus = GpuCount::automatic;
  int min_gpus = 0;  ///< With `max_gpus`, a range. `automatic` has it only in a run with GPUs, and 0 means 1.
  int max_gpus = 0;
  Exclusive exclusive = Exclusive::no;
  Strings locks;
  Strings run_locks;            ///< As `locks`, over all nodes.
  bool whole_run = false;       ///< Nothing runs beside it, on any node.
  int cpu_slots = 1;            ///< If it has no GPU. It gets no more than its node has.
  std::vector<NodeId> only_on;  ///< If not empty, no other node will do. Only the scheduler fills it in.
  Condition when;
  std::optional<std::uint64_t> gpu_memory;  ///< In bytes, on each of its GPUs.
  int gpu_percent = 0;  ///< The part of a shared GPU that it claims; 100 for all of it, 0 if it does not say.
  std::map<std::string, Load> loads;  ///< By architecture. Only the scheduler fills them in, from history.
  int nodes = 1;                      ///< It runs on so many at once, and needs all of the above on each.
  COORD_FIELDS(gpus, min_gpus, max_gpus, exclusive, locks, run_locks, whole_run, cpu_slots, when, gpu_memory,
               gpu_percent, nodes)

  bool operator==(const Needs&) const = default;
};

/// Makes a range of `GpuCount::automatic`.
inline Needs settle_gpus(Needs needs, bool run_has_gpus) {
  if (needs.gpus != GpuCount::automatic) return needs;
  needs.gpus = GpuCount::range;
  needs.min_gpus = run_has_gpus ? std::max(needs.min_gpus, 1) : 0;
  needs.max_gpus = run_has_gpus ? std::max(needs.max_gpus, 1) : 0;
  return needs;
}

/// A job that must have ended before another starts.
struct Predecessor {
  JobId job = 0;
  bool must_pass = false;   ///< If it is red, the other is not run.
  bool same_node = false;   ///< Both run on one node.
  bool uses_files = false;  ///< The other needs what it has left there, so on a new node it runs again.
  bool cleans_up = false;   ///< The other undoes its work, so it follows each time.
  COORD_FIELDS(job, must_pass, same_node, uses_files, cleans_up)
};

/// One file under one variant, or those of its tests that a rule sets apart.
struct Job {
  std::string variant;
  int part = 0;  ///< From 1 for tests that a rule sets apart.
  Launch launch;
  Needs needs;
  int retries = 0;
  Isolate isolate = Isolate::file;
  Split split = Split::by_test;
  Seconds split_over{20};
  int rank = 0;                      ///< A higher rank starts first, whatever the estimates say.
  std::uint64_t file_bytes = 0;      ///< For an estimate where there is no history.
  std::vector<std::uint32_t> skips;  ///< The plan's skips that may concern its file.
  bool has_own_args = false;         ///< A rule or variant has replaced the suite's `args`.
  /// The jobs whose tests run in its session, once a `SessionTie` of its file has been seen to.
  std::optional<std::vector<JobId>> joined;
  std::string file_digest;  ///< Tells whether what was measured of it still holds. Only in a run with GPUs.
  std::vector<Predecessor> after;     ///< They form no cycle.
  bool same_node = true;              ///< Whether it may pass files to the jobs before and after it.
  std::optional<Seconds> usual_time;  ///< By another tool's records, for where there is no history.
  COORD_FIELDS(variant, part, launch, needs, retries, isolate, split, split_over, rank, file_bytes, skips,
               has_own_args, joined, file_digest, after, same_node, usual_time)

  const std::string& file() const { return launch.file; }
  /// The file of one of its cases, which may be that of a joined job.
  std::string file_of(const std::string& id) const { return joined ? id.substr(0, id.find("::")) : file(); }
  /// "file" or "file@variant".
  std::string label() const { return with_variant(file()); }
  std::string with_variant(const std::string& name) const {
    return variant.empty() ? name : name + "@" + variant;
  }
};

/// One pattern, expression or listed test of a `[[skip]]` or a `[[quarantine]]`.
struct Skip {
  std::string origin;                ///< "coord.toml:12", for messages.
  std::optional<TestFilter> filter;  ///< Without one, the file is skipped whole and never imported.
  Condition when;
  std::string reason;
  bool inverted = false;  ///< By `--only-skipped`: run these and nothing else.
  /// Set for an entry of a `[[quarantine]]`, to what it names. Such a one skips nothing, and has a filter.
  std::optional<std::string> quarantine;
  bool may_match_elsewhere = false;  ///< In a file of another shard, or outside the run's paths.
  COORD_FIELDS(origin, filter, when, reason, inverted, quarantine, may_match_elsewhere)
};

struct Shard {
  int index = 1;
  int count = 1;
  std::string digest;  ///< Of the whole division, so that shards of different plans can be told apart.
  COORD_FIELDS(index, count, digest)
};

/// All that a run sets out to do.
struct Plan {
  std::vector<Job> jobs;
  std::vector<Skip> skips;
  bool only_skipped = false;
  std::optional<Shard> shard;
  RunScope scope;
  COORD_FIELDS(jobs, skips, only_skipped, shard, scope)
};

}  // namespace coord
