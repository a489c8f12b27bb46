#include "coordinator/launch/kubernetes/watcher.hpp"

#include <algorithm>

#include "common/base/error.hpp"
#include "coordinator/launch/launcher.hpp"

namespace coord::launch {
namespace {

/// It looks soon after a change, and ever more rarely while nothing changes.
constexpr Seconds shortest_pause{0.5};
constexpr Seconds longest_pause{4};

std::string outline_of(const ClusterView& view) {
  std::string outline;
  for (const auto& [name, pod] : view.pods)
    outline += fmt::format("{} {} ", name, static_cast<int>(pod.phase));
  return outline;
}

}  // namespace

JobWatcher::JobWatcher(Kubectl& kubectl, const Manifest& manifest, std::string run, std::string key, int pods)
    : kubectl_(kubectl), manifest_(manifest), run_(std::move(run)), key_(std::move(key)) {
  set_nonblocking(news_.reader.get());
  find_own_pod();
  create_job(pods);
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

/// When a CI pod is deleted, nothing in it is left to clean up.
void JobWatcher::find_own_pod() try {
  if (!env_value("KUBERNETES_SERVICE_HOST")) return;
  const Json pod = kubectl_.ask({"get", "pod", host_name()});
  const auto addresses = reachable_addresses({.host = "*"});
  if (std::ranges::count(addresses, text_field(pod, "/status/podIP"), &wire::Address::host) > 0)
    owner_ = owned_by(pod);
} catch (const Error&) {
  owner_ = nullptr;  // It is in another namespace or cluster.
}

void JobWatcher::create_job(int pods) {
  const std::string name = ++jobs_tried_ == 1 ? run_ : fmt::format("{}-j{}", run_, jobs_tried_);
  Json secret = manifest_.secret(name, key_);
  Json job = manifest_.job(name, pods);
  if (!owner_.is_null()) {
    secret["metadata"]["ownerReferences"] = Json::array({owner_});
    job["metadata"]["ownerReferences"] = Json::array({owner_});
  }
  kubectl_.create(secret);
  Json patch;
  patch["metadata"]["ownerReferences"] = Json::array({owned_by(kubectl_.create(job))});
  kubectl_.ask({"patch", "secret", name, "--type=merge", "--patch=" + compact_json(patch)});
}

void JobWatcher::request() {
  const std::scoped_lock lock(mutex_);
  ++jobs_wanted_;
  requested_.notify_all();
}

std::optional<ClusterView> JobWatcher::take_view() {
  std::string ignored;
  read_some(news_.reader.get(), ignored);
  const std::scoped_lock lock(mutex_);
  return std::exchange(view_, std::nullopt);
}

void JobWatcher::watch(const std::stop_token& stop) {
  ClusterView view;
  std::unique_lock lock(mutex_);
  for (Seconds pause = shortest_pause; !stop.stop_requested();) {
    const std::size_t wanted = jobs_wanted_;
    const std::string before = outline_of(view);
    lock.unlock();
    try {
      view.trouble.clear();
      while (jobs_tried_ < wanted && !stop.stop_requested()) create_job(1);
      look(view);
    } catch (const std::exception& error) {
      view.trouble = error.what();
    }
    pause = outline_of(view) == before ? std::min(1.25 * pause, longest_pause) : shortest_pause;
    lock.lock();
    if (!std::exchange(view_, view)) write_all(news_.writer.get(), "\n");
    requested_.wait_for(lock, stop, pause, [&] { return jobs_wanted_ > wanted; });
  }
}

void JobWatcher::look(ClusterView& view) const {
  // Jobs first, so that a pod which a Job counts as ended is seen to have ended.
  const Json list = kubectl_.ask({"get", "jobs,pods", fmt::format("--selector={}={}", run_label, run_)});
  ClusterView fresh{.jobs_tried = jobs_tried_};
  std::map<std::string, int> unfinished;
  for (const Json& item : field(list, "/items")) {
    if (text_field(item, "/kind") != "Pod") continue;
    const ClusterView::Pod pod{pod_state(item, manifest_.container()),
                               text_field(item, "/metadata/labels/job-name")};
    if (pod.phase <= PodState::Phase::placed) ++unfinished[pod.job];
    fresh.pods[text_field(item, "/metadata/name")] = pod;
  }
  for (const Json& item : field(list, "/items")) {
    if (text_field(item, "/kind") != "Job" || !field(item, "/metadata/deletionTimestamp").is_null()) continue;
    const std::string name = text_field(item, "/metadata/name");
    ClusterView::JobState& job = fresh.jobs[name];
    job = {.pods_left = pods_left(item), .suspended = field(item, "/spec/suspend") == true};
    if (unfinished[name] >= job.pods_left) continue;
    // Many Jobs wait for the same reason, and each answer costs a call.
    const auto alike = std::ranges::find_if(fresh.jobs, [&](const auto& other) {
      return other.second.delay && !other.second.delay->reason.empty() &&
             other.second.suspended == job.suspended;
    });
    job.delay = alike != fresh.jobs.end() ? alike->second.delay : delay_of(item);
  }
  view = std::move(fresh);
}

std::optional<Delay> JobWatcher::delay_of(const Json& job) const {
  const std::string uid = text_field(job, "/metadata/uid");
  // The user may lack the right to these.
  const auto ask_if_allowed = [&](const Strings& words) {
    try {
      return kubectl_.ask(words);
    } catch (const Error&) {
      return Json();
    }
  };
  if (field(job, "/spec/suspend") != true) {
    return creation_delay(
        ask_if_allowed({"get", "events", "--field-selector=reason=FailedCreate,involvedObject.uid=" + uid}));
  }
  if (manifest_.queue().empty()) return Delay{"its Job is suspended", true};
  const std::string message = admission_message(
      ask_if_allowed({"get", "workloads.kueue.x-k8s.io", "--selector=kueue.x-k8s.io/job-uid=" + uid}));
  return Delay{"its Job is in the queue " + manifest_.queue() + (message.empty() ? "" : ": " + message),
               true};
}

}  // namespace coord::launch
