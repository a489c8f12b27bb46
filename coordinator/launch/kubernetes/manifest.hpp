#pragma once

#include <string>

#include "common/base/json.hpp"
#include "common/base/text.hpp"

namespace coord::launch {

inline constexpr auto run_label = "coord-run";
/// How scripts/pod.sh ends, beside the agent's own ways.
inline constexpr int unreachable_status = 69;
inline constexpr int stopped_status = 143;

/// The Jobs and Secrets of a run, made from the user's pod.
class Manifest {
 public:
  struct Agent {
    std::string image;  ///< Empty to keep the template's.
    Strings command;
    std::string source;  ///< As in scripts/pod.sh.
  };

  /// `pod` is a Pod or a PodTemplate. Throws an `Error` that says what is wrong with it.
  Manifest(Json pod, const Agent& agent, const std::string& run);

  /// Its pods take the key from the Secret of the same name.
  Json job(const std::string& name, int pods) const;
  Json secret(const std::string& name, const std::string& key) const;

  /// The Kueue queue, if it names one.
  std::string queue() const;
  const std::string& container() const { return container_; }
  /// For a pod from its start, and for a Job from its admission by Kueue.
  Seconds pod_time_limit() const;
  Seconds job_time_limit() const;

 private:
  Json metadata_;  ///< Of the Job.
  Json pod_;
  std::string container_;
};

/// The entry of `ownerReferences` with which an object goes when `owner` does.
Json owned_by(const Json& owner);

}  // namespace coord::launch
