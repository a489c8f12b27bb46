#pragma once

#include <optional>
#include <string>

#include "common/base/json.hpp"

/// What the API server's objects say about the agents.
namespace coord::launch {

/// Why a pod does not run yet.
struct Delay {
  std::string reason;
  bool is_queue = false;  ///< It ends by itself, once others have finished.
};

struct PodState {
  enum class Phase { unplaced, placed, succeeded, failed };

  Phase phase = Phase::unplaced;
  std::optional<Delay> delay;
  bool is_being_created = false;
  bool is_being_deleted = false;
  int exit_status = 0;
  std::string last_words;  ///< Of a failed one.
};

PodState pod_state(const Json& pod, const std::string& container);

/// The pods that the Job has yet to run to their ends.
int pods_left(const Json& job);

/// From the Job's events, the latest refusal to create a pod.
std::optional<Delay> creation_delay(const Json& events);

/// Why Kueue holds a Job back, from the list of its Workloads. Empty if they do not say.
std::string admission_message(const Json& workloads);

}  // namespace coord::launch
