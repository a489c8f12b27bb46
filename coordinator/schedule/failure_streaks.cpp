#include "coordinator/schedule/failure_streaks.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {

void FailureStreaks::note(Resource resource, std::vector<TestRef> failed) {
  Streak& streak = streaks_[resource];
  if (failed.empty()) {
    ++streak.clean_attempts;
    victims(resource);
    return;
  }
  ++streak.failing_attempts;
  streak.samples[failed.front()];
  failed_on_[failed.front()] = resource;
  streak.failed.insert(streak.failed.end(), failed.begin(), failed.end());
}

void FailureStreaks::note_later_try(TestRef test, const Resources& where, bool passed) {
  const auto accused = failed_on_.find(test);
  if (accused == failed_on_.end()) return;
  // A second try on the same GPU proves nothing against it.
  streaks_[accused->second].samples[test] = passed && !where.contains(accused->second);
  failed_on_.erase(accused);
}

bool FailureStreaks::needs_cross_check(Resource resource) const {
  const Streak& streak = streaks_.at(resource);
  const auto against =
      std::ranges::count_if(streak.samples, [](const auto& sample) { return sample.second != false; });
  return std::cmp_greater_equal(against, streak.streak_for_cross_check);
}

std::vector<TestRef> FailureStreaks::untried(Resource resource) const {
  std::vector<TestRef> tests;
  for (const auto& [test, passed] : streaks_.at(resource).samples) {
    if (!passed) tests.push_back(test);
  }
  return tests;
}

FailureStreaks::Verdict FailureStreaks::verdict(Resource resource) const {
  const auto& samples = streaks_.at(resource).samples;
  const std::size_t passed =
      std::ranges::count_if(samples, [](const auto& sample) { return sample.second == true; });
  const std::size_t needed = std::max(least_samples, samples.size() / 2 + 1);
  if (passed < needed) return passed + untried(resource).size() < needed ? Verdict::sound : Verdict::open;

  // Where first tries mostly fail on the other GPUs too, it is the tests that are flaky.
  int balance = 0;
  for (const auto& [other, streak] : streaks_) {
    if (other != resource) balance += streak.clean_attempts - streak.failing_attempts;
  }
  return balance >= 0 ? Verdict::sick : Verdict::sound;
}

std::vector<TestRef> FailureStreaks::victims(Resource resource) {
  Streak& streak = streaks_[resource];
  for (const auto& [test, passed] : std::exchange(streak.samples, {})) failed_on_.erase(test);
  return std::exchange(streak.failed, {});
}

void FailureStreaks::clear_streak(Resource resource) {
  victims(resource);
  streaks_[resource].streak_for_cross_check *= 2;
}

}  // namespace coord::schedule
