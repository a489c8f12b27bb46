#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/model/job.hpp"
#include "coordinator/store/timings/timings.hpp"

namespace coord::store {

/// Finds the times that fit a plan's jobs among keys that may lack ".py" or count from another folder.
class KeyIndex {
 public:
  /// Of two keys that fit equally well, the earlier wins.
  KeyIndex(std::vector<JobKey> keys, const Plan& plan);

  /// The place of the best key for the job's file: of its variant and part if any is, then of `arch` if any
  /// is.
  std::optional<std::size_t> find(const Job& job, const std::string& arch) const;
  /// The places of the keys that differ from this one only in their architecture, and its own.
  std::vector<std::size_t> architectures_of(std::size_t place) const;
  const JobKey& at(std::size_t place) const { return keys_.at(place); }

 private:
  /// The folders that stand before the same file's name in the keys and in the plan. One of them is empty.
  struct Offset {
    std::string in_keys;
    std::string in_plan;

    auto operator<=>(const Offset&) const = default;
  };

  Offset likeliest_offset(const Plan& plan) const;

  std::vector<JobKey> keys_;
  std::unordered_map<std::string, std::vector<std::size_t>> by_stem_;
  Offset offset_;
};

/// Whether the key is for this very variant and part, not for another of the job's file.
inline bool same_job(const JobKey& key, const Job& job) {
  return key.variant == job.variant && key.part == job.part;
}

}  // namespace coord::store
