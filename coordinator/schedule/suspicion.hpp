#pragma once

#include <map>
#include <optional>
#include <vector>

#include "coordinator/schedule/piece.hpp"

namespace coord::schedule {

/// Finds GPUs on which tests keep failing that pass elsewhere. A streak of failing attempts opens a trial;
/// one failure of each is a witness, and what the witnesses do on other GPUs decides it.
class Suspicion {
 public:
  enum class Verdict { open, sick, sound };

  /// Takes note of an attempt that ran on one GPU. `failed` are its tests that had never failed before.
  void note(Spot spot, std::vector<TestRef> failed);
  /// Takes note of what a test that has failed did in a later try.
  void testify(TestRef test, const Spots& where, bool passed);

  bool calls_for_trial(Spot spot) const;
  /// The witnesses that have not been heard.
  std::vector<TestRef> unheard(Spot spot) const;
  Verdict verdict(Spot spot) const;

  /// Ends the streak, and returns all that failed in it.
  std::vector<TestRef> victims(Spot spot);
  /// Ends the streak. It takes a longer one to open the next trial.
  void acquit(Spot spot);

 private:
  static constexpr std::size_t least_witnesses = 3;

  struct Standing {
    std::map<TestRef, std::optional<bool>> witnesses;  ///< Whether each passed elsewhere.
    std::vector<TestRef> failed;
    std::size_t streak_for_trial = least_witnesses;
    int clean_attempts = 0;
    int failing_attempts = 0;
  };

  std::map<Spot, Standing> standings_;
  std::map<TestRef, Spot> accused_by_;
};

}  // namespace coord::schedule
