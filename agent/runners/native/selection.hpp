#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "agent/runners/wildcard_set.hpp"
#include "common/model/launch.hpp"

namespace coord::runners {

/// A `Selection`, asked about the tests of a compiled program. Each is given as in `ListedTest`.
class TestSelection {
 public:
  /// `selection` must outlive it.
  explicit TestSelection(const Selection& selection);

  bool holds(const Strings& ids, const Strings& marks = {}) const;
  /// In the order in which they were given.
  std::vector<const SkipFilter*> skips_of(const Strings& ids, const Strings& marks = {}) const;
  /// Their numbers.
  std::vector<std::uint32_t> quarantines_of(const Strings& ids, const Strings& marks) const;

 private:
  /// Finds the filters that match without trying each: a skip list makes thousands of them.
  class FilterSet {
   public:
    explicit FilterSet(std::vector<const TestFilter*> filters);

    /// Their places.
    std::set<std::size_t> matching(const Strings& ids, const Strings& marks) const;

   private:
    std::vector<const TestFilter*> filters_;
    std::set<std::size_t> general_;  ///< Those with neither ids nor patterns.
    std::multimap<std::string_view, std::size_t> by_id_;
    WildcardSet patterns_;
    std::vector<std::size_t> pattern_owners_;
  };

  const Selection& selection_;
  FilterSet all_of_;
  std::optional<FilterSet> any_of_;
  FilterSet none_of_;
  FilterSet skips_;
  FilterSet quarantines_;
};

}  // namespace coord::runners
