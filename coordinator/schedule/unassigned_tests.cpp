#include "coordinator/schedule/unassigned_tests.hpp"

#include <algorithm>

namespace coord::schedule {

void UnassignedTests::add(const std::vector<TestIndex>& tests, const Pace& pace) {
  const auto added = tests_.insert(tests_.end(), tests.begin(), tests.end());
  std::ranges::inplace_merge(tests_, added);
  weight_ += pace.weight(tests);
}

std::span<const TestIndex> UnassignedTests::after(std::optional<TestIndex> last) const {
  return {last ? std::ranges::upper_bound(tests_, *last) : tests_.begin(), tests_.end()};
}

std::vector<TestIndex> UnassignedTests::take(std::optional<TestIndex> last, std::size_t count,
                                             const Pace& pace) {
  const auto first = tests_.end() - std::ssize(after(last));
  std::vector<TestIndex> taken(first, first + static_cast<std::ptrdiff_t>(count));
  tests_.erase(first, first + std::ssize(taken));
  weight_ = tests_.empty() ? 0 : weight_ - pace.weight(taken);
  return taken;
}

}  // namespace coord::schedule
