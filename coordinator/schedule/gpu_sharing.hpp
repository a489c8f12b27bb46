#pragma once

#include <map>
#include <optional>
#include <set>

#include "coordinator/schedule/attempt.hpp"

namespace coord::schedule {

class SchedulerState;

/// What the pool goes by for a job, from what history knows of it. The figures are rounded up, so that many
/// jobs stand in one line of the backlog.
std::map<std::string, Load> loads_to_pack_by(const std::map<std::string, GpuUse>& uses);

/// Follows the attempts on GPUs that several workers may share. It notes which have had neighbours, and lets
/// fewer workers onto a GPU where they lack memory or only slow each other.
class GpuSharing {
 public:
  explicit GpuSharing(SchedulerState& state) : state_(state) {}

  /// Whether the job leaves no room for another like it, where other jobs share GPUs.
  bool fills_gpu(const Needs& needs) const;

  /// Call it before the assignment is journaled.
  void on_assigned(Attempt& attempt, Seconds now);
  void on_collected(const Attempt& attempt);
  /// Call it after the outcome recorder has seen a result.
  void on_result(Attempt& attempt);
  /// For an attempt that has left the scheduler. Nothing unless its GPU may be shared.
  std::optional<event::Sharing> on_closed(const Attempt& attempt, bool ran, Seconds now);

 private:
  struct Gpu {
    std::set<AttemptId> attempts;
    int workers = 0;        ///< Those of `attempts` that wait for no other.
    Seconds worker_time{};  ///< The sum of `workers` over time, up to `counted_at`.
    Seconds counted_at{};
    std::optional<int> limit;
    int setbacks = 0;  ///< How often a limit had to be set, or set again after it was raised.
    bool just_raised = true;
    int calm_attempts = 0;  ///< Since the limit last changed.
  };
  struct Stay {
    Seconds from{};
    Seconds worker_time{};  ///< That of its GPU at the time.
    bool is_starting = false;
  };

  void recount(Gpu& gpu, Seconds now);
  void end_start(NodeId node, Stay& stay);
  /// How many times as long as alone its tests took. Nothing if too little is known.
  std::optional<double> slowdown_of(const Attempt& attempt) const;
  void lower_limit(Resource resource, int limit);
  void note_calm(Resource resource);

  SchedulerState& state_;
  std::map<Resource, Gpu> gpus_;
  std::map<AttemptId, Stay> stays_;
  std::map<JobId, std::set<JobId>> suspects_;  ///< The neighbours of a job when it lacked memory.
};

}  // namespace coord::schedule
