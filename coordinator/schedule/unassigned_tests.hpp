#pragma once

#include <optional>
#include <span>
#include <vector>

#include "coordinator/schedule/pace.hpp"

namespace coord::schedule {

/// The tests of a divided file that no process holds. Its processes take them part by part, in order.
class UnassignedTests {
 public:
  /// `tests` are ascending.
  void add(const std::vector<TestIndex>& tests, const Pace& pace);
  /// Those that come after a process's `last`, or all if it has none.
  std::span<const TestIndex> after(std::optional<TestIndex> last) const;
  /// Removes the first `count` of those.
  std::vector<TestIndex> take(std::optional<TestIndex> last, std::size_t count, const Pace& pace);

  std::size_t size() const { return tests_.size(); }
  double weight() const { return weight_; }

 private:
  std::vector<TestIndex> tests_;
  double weight_ = 0;
};

}  // namespace coord::schedule
