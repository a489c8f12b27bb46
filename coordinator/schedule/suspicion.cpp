#include "coordinator/schedule/suspicion.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {

void Suspicion::note(Spot spot, std::vector<TestRef> failed) {
  Standing& standing = standings_[spot];
  if (failed.empty()) {
    ++standing.clean_attempts;
    victims(spot);
    return;
  }
  ++standing.failing_attempts;
  standing.witnesses[failed.front()];
  accused_by_[failed.front()] = spot;
  standing.failed.insert(standing.failed.end(), failed.begin(), failed.end());
}

void Suspicion::testify(TestRef test, const Spots& where, bool passed) {
  const auto accused = accused_by_.find(test);
  if (accused == accused_by_.end()) return;
  // A second try on the same GPU proves nothing against it.
  standings_[accused->second].witnesses[test] = passed && !where.contains(accused->second);
  accused_by_.erase(accused);
}

bool Suspicion::calls_for_trial(Spot spot) const {
  const Standing& standing = standings_.at(spot);
  const auto against =
      std::ranges::count_if(standing.witnesses, [](const auto& witness) { return witness.second != false; });
  return std::cmp_greater_equal(against, standing.streak_for_trial);
}

std::vector<TestRef> Suspicion::unheard(Spot spot) const {
  std::vector<TestRef> tests;
  for (const auto& [test, passed] : standings_.at(spot).witnesses) {
    if (!passed) tests.push_back(test);
  }
  return tests;
}

Suspicion::Verdict Suspicion::verdict(Spot spot) const {
  const auto& witnesses = standings_.at(spot).witnesses;
  const std::size_t passed =
      std::ranges::count_if(witnesses, [](const auto& witness) { return witness.second == true; });
  const std::size_t needed = std::max(least_witnesses, witnesses.size() / 2 + 1);
  if (passed < needed) return passed + unheard(spot).size() < needed ? Verdict::sound : Verdict::open;

  // Where first tries mostly fail on the other GPUs too, it is the tests that are flaky.
  int balance = 0;
  for (const auto& [other, standing] : standings_) {
    if (other != spot) balance += standing.clean_attempts - standing.failing_attempts;
  }
  return balance >= 0 ? Verdict::sick : Verdict::sound;
}

std::vector<TestRef> Suspicion::victims(Spot spot) {
  Standing& standing = standings_[spot];
  for (const auto& [test, passed] : std::exchange(standing.witnesses, {})) accused_by_.erase(test);
  return std::exchange(standing.failed, {});
}

void Suspicion::acquit(Spot spot) {
  victims(spot);
  standings_[spot].streak_for_trial *= 2;
}

}  // namespace coord::schedule
