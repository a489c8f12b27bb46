#include "coordinator/launch/kubernetes/states.hpp"

#include <algorithm>

#include "common/model/device.hpp"
#include "coordinator/launch/kubernetes/kubectl.hpp"
#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

const Json& entry_with(const Json& list, const std::string& pointer, const std::string& value) {
  static const Json nothing;
  const auto found = std::find_if(list.begin(), list.end(),
                                  [&](const Json& entry) { return text_field(entry, pointer) == value; });
  return found == list.end() ? nothing : *found;
}

const Json& condition_of(const Json& object, const std::string& type) {
  return entry_with(field(object, "/status/conditions"), "/type", type);
}

std::string with_message(const Json& status) {
  const std::string message = text_field(status, "/message");
  return text_field(status, "/reason") + (message.empty() ? "" : ": " + message);
}

/// The scheduler says "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available:
/// ...". Preemption is "not helpful" on a node that would not do even if it were empty.
Delay scheduling_delay(const Json& condition) {
  if (text_field(condition, "/reason") == "SchedulingGated") return {"a scheduling gate holds it back", true};
  const std::string message = text_field(condition, "/message");
  const std::size_t cut = std::min(message.find(" preemption:"), message.size());
  const std::string now = message.substr(0, cut);
  const std::string if_emptied = message.substr(cut);
  const auto is_full = [](const std::string& text) {
    return contains(text, "Insufficient") || contains(text, "Too many pods") ||
           contains(text, "free ports") || contains(text, "anti-affinity") ||
           contains(text, "cannot allocate all claims");
  };
  const bool never_fits =
      contains(if_emptied, "not helpful") && !contains(if_emptied, "victims") && !is_full(if_emptied);
  return {"unschedulable: " + now, is_full(now) && !never_fits};
}

std::string last_words_of(const Json& pod, const Json& ended) {
  if (const Json& disruption = condition_of(pod, "DisruptionTarget");
      text_field(disruption, "/status") == "True")
    return with_message(disruption);
  if (!text_field(pod, "/status/reason").empty()) return with_message(field(pod, "/status"));
  if (!field(pod, "/metadata/deletionTimestamp").is_null()) return "its pod was deleted";
  const std::string reason = text_field(ended, "/reason");
  const Strings lines = split_lines(trim(text_field(ended, "/message")));
  if (!lines.empty() && reason != "OOMKilled") return std::string(without_program_name(lines.back()));
  if (ended.is_null()) return "its pod failed before the agent started";
  return fmt::format("exited with status {}{}", field(ended, "/exitCode").dump(),
                     reason.empty() || reason == "Error" ? "" : " (" + reason + ")");
}

}  // namespace

PodState pod_state(const Json& pod, const std::string& container) {
  PodState state{.is_being_deleted = !field(pod, "/metadata/deletionTimestamp").is_null()};
  const std::string phase = text_field(pod, "/status/phase");
  if (phase == "Succeeded") {
    state.phase = PodState::Phase::succeeded;
  } else if (phase == "Failed") {
    const Json& ended =
        field(entry_with(field(pod, "/status/containerStatuses"), "/name", container), "/state/terminated");
    state.phase = PodState::Phase::failed;
    if (const Json& code = field(ended, "/exitCode"); code.is_number()) state.exit_status = code.get<int>();
    state.last_words = last_words_of(pod, ended);
  } else if (text_field(pod, "/spec/nodeName").empty()) {
    const Json& scheduled = condition_of(pod, "PodScheduled");
    // Until the scheduler has looked at it, it is in the scheduler's queue.
    state.delay = scheduled.is_null() ? Delay{.is_queue = true} : scheduling_delay(scheduled);
  } else {
    state.phase = PodState::Phase::placed;
    state.is_being_created = phase == "Pending";
    for (const char* list : {"/status/containerStatuses", "/status/initContainerStatuses"}) {
      for (const Json& status : field(pod, list)) {
        const Json& waiting = field(status, "/state/waiting");
        const std::string reason = text_field(waiting, "/reason");
        if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") continue;
        state.delay = {(contains(reason, "Image") ? "its image cannot be pulled: " : "") +
                       with_message(waiting)};
      }
    }
  }
  return state;
}

int pods_left(const Json& job) {
  for (const char* end : {"Complete", "Failed"}) {
    if (text_field(condition_of(job, end), "/status") == "True") return 0;
  }
  const auto count = [&](const char* pointer) {
    const Json& number = field(job, pointer);
    return number.is_number() ? number.get<int>() : 0;
  };
  const auto failed = parse_ranges(text_field(job, "/status/failedIndexes")).value_or(std::vector<int>{});
  return count("/spec/completions") - count("/status/succeeded") - static_cast<int>(failed.size());
}

std::optional<Delay> creation_delay(const Json& events) {
  const Json& items = field(events, "/items");
  if (items.is_null()) return std::nullopt;
  // Nothing has been refused, so the Job's controller has yet to get to it.
  if (items.empty()) return Delay{.is_queue = true};
  const Json& latest = *std::max_element(items.begin(), items.end(), [](const Json& one, const Json& other) {
    return text_field(one, "/lastTimestamp") < text_field(other, "/lastTimestamp");
  });
  // What comes before names the pod, and so differs each time.
  std::string message = text_field(latest, "/message");
  constexpr std::string_view forbidden = "is forbidden: ";
  if (const std::size_t at = message.find(forbidden); at != std::string::npos)
    message.erase(0, at + forbidden.size());
  return Delay{message, contains(message, "exceeded quota")};
}

std::string admission_message(const Json& workloads) {
  const Json& reserved = condition_of(field(workloads, "/items/0"), "QuotaReserved");
  return text_field(reserved, "/status") == "False" ? text_field(reserved, "/message") : "";
}

}  // namespace coord::launch
