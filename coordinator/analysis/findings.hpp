#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/analysis/baseline_match.hpp"
#include "coordinator/analysis/case_ref.hpp"
#include "coordinator/analysis/suspects.hpp"

/// What a run's failures mean. The summary and the page both show this, and work out nothing themselves.
namespace coord::analysis {

enum class Standing { is_new, already_failing, known_flaky };
inline constexpr std::array standings{Standing::is_new, Standing::already_failing, Standing::known_flaky};
/// "new", "already failing" or "known flaky".
std::string_view name_of(Standing standing);

/// A test with a red try.
struct Failure : CaseRef {
  const Try* shown = nullptr;  ///< Its last try if that is red, and else its first failure.
  std::string headline;
  std::optional<Standing> standing;  ///< For a test that fails the run, if there is anything to compare with.
  std::string in_baseline;           ///< "passed", "failed with KeyError". Empty without a baseline.
  const TestPast* past = nullptr;    ///< Null without a history.
  std::optional<std::size_t> suspect;  ///< Set if it failed only on that one of `Findings::suspects`.
};

struct Cause {
  std::string key;  ///< The same in every run.
  std::string origin;
  std::vector<Failure> cases;  ///< By standing.

  const std::string& headline() const { return cases.front().headline; }
};

struct Findings {
  std::vector<Cause> failed;  ///< Those with a new failure first, then the largest.
  std::vector<Cause> not_run;
  std::vector<Failure> flaky;
  std::vector<Failure> quarantined;
  std::vector<Suspect> suspects;

  std::string compared_with;  ///< "the baseline main.xml" or "the history". Empty if nothing has a standing.
  std::string baseline_error;
  std::vector<Dropped> skipped;
  std::vector<Dropped> gone;

  std::size_t count(Standing standing) const;
  /// "12 tests in 3 files", followed by ", 11 on node-2, GPU 1" if most of them failed on a suspect alone.
  std::string extent_of(const std::vector<Failure>& cases) const;
  std::unordered_map<const CaseRecord*, const Failure*> by_case() const;
};

/// For a run that has ended. It must outlive the result.
Findings findings_of(const RunRecord& run);

}  // namespace coord::analysis
