#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "coordinator/launch/kubernetes/kubectl.hpp"
#include "coordinator/launch/kubernetes/manifest.hpp"
#include "coordinator/launch/kubernetes/states.hpp"

namespace coord::launch {

/// A run's Jobs and pods at one moment, by name.
struct ClusterView {
  struct JobState {
    int pods_left = 0;
    bool suspended = false;
    std::optional<Delay> delay;  ///< Of the pods that do not exist yet.
  };
  struct Pod : PodState {
    std::string job;
  };

  std::map<std::string, JobState> jobs;
  std::map<std::string, Pod> pods;
  std::size_t jobs_tried = 0;  ///< How many of the requests it takes into account.
  std::string trouble;         ///< Why a Job could not be created, or the rest is out of date.
};

/// Creates Jobs and looks at them on a thread of its own, since kubectl may take seconds. It asks again and
/// again: a watch would need a process for each kind of object, and could miss changes between two watches.
class JobWatcher {
 public:
  /// Creates the first Job before it returns. Throws an `Error`.
  JobWatcher(Kubectl& kubectl, const Manifest& manifest, std::string run, std::string key, int pods);

  /// Asks for another Job, of one pod.
  void request();

  /// Readable when there is a new view.
  int fd() const { return news_.reader.get(); }
  std::optional<ClusterView> take_view();

 private:
  void watch(const std::stop_token& stop);
  void create_job(int pods);
  void find_own_pod();
  void look(ClusterView& view) const;
  std::optional<Delay> delay_of(const Json& job) const;

  Kubectl& kubectl_;
  const Manifest& manifest_;
  std::string run_;
  std::string key_;
  Json owner_;  ///< The pod that coord runs in, if any.
  std::size_t jobs_tried_ = 0;
  Pipe news_;

  std::mutex mutex_;
  std::condition_variable_any requested_;
  std::size_t jobs_wanted_ = 1;
  std::optional<ClusterView> view_;
  std::jthread thread_;
};

}  // namespace coord::launch
