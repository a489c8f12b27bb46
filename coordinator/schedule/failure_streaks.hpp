#pragma once

#include <map>
#include <optional>
#include <vector>

#include "coordinator/schedule/work_item.hpp"

namespace coord::schedule {

/// Finds GPUs on which tests keep failing that pass elsewhere. A streak of failing attempts opens a
/// cross-check; one failure of each is a sample, and what the samples do on other GPUs decides it.
class FailureStreaks {
 public:
  enum class Verdict { open, sick, sound };

  /// Takes note of an attempt that ran on one GPU. `failed` are its tests that had never failed before.
  void note(Resource resource, std::vector<TestRef> failed);
  /// Takes note of what a test that has failed did in a later try.
  void note_later_try(TestRef test, const Resources& where, bool passed);

  bool needs_cross_check(Resource resource) const;
  /// The samples that have not run elsewhere yet.
  std::vector<TestRef> untried(Resource resource) const;
  Verdict verdict(Resource resource) const;

  /// Ends the streak, and returns all that failed in it.
  std::vector<TestRef> victims(Resource resource);
  /// Ends the streak. It takes a longer one to open the next cross-check.
  void clear_streak(Resource resource);

 private:
  static constexpr std::size_t least_samples = 3;

  struct Streak {
    std::map<TestRef, std::optional<bool>> samples;  ///< Whether each passed elsewhere.
    std::vector<TestRef> failed;
    std::size_t streak_for_cross_check = least_samples;
    int clean_attempts = 0;
    int failing_attempts = 0;
  };

  std::map<Resource, Streak> streaks_;
  std::map<TestRef, Resource> failed_on_;
};

}  // namespace coord::schedule
