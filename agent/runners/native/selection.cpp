#include "agent/runners/native/selection.hpp"

#include <algorithm>
#include <functional>

#include "common/model/expression.hpp"

namespace coord::runners {
namespace {

template <class Item, class Projection = std::identity>
std::vector<const TestFilter*> filters_of(const std::vector<Item>& items, Projection filter = {}) {
  std::vector<const TestFilter*> filters;
  filters.reserve(items.size());
  for (const Item& item : items) filters.push_back(&std::invoke(filter, item));
  return filters;
}

bool expressions_hold(const TestFilter& filter, const std::string& id, const Strings& marks) {
  const auto is_keyword = [&](std::string_view word) { return contains(to_lower(id), to_lower(word)); };
  const auto is_mark = [&](std::string_view word) { return std::ranges::count(marks, to_lower(word)) > 0; };
  return evaluate_expression(filter.k, is_keyword).value_or(false) &&
         evaluate_expression(filter.m, is_mark).value_or(false);
}

}  // namespace

TestSelection::TestSelection(const Selection& selection)
    : selection_(selection),
      all_of_(filters_of(selection.all_of)),
      none_of_(filters_of(selection.none_of)),
      skips_(filters_of(selection.skips, &SkipFilter::filter)),
      quarantines_(filters_of(selection.quarantines, &SkipFilter::filter)) {
  if (selection.any_of) any_of_.emplace(filters_of(*selection.any_of));
}

bool TestSelection::holds(const Strings& ids, const Strings& marks) const {
  return all_of_.matching(ids, marks).size() == selection_.all_of.size() &&
         none_of_.matching(ids, marks).empty() && (!any_of_ || !any_of_->matching(ids, marks).empty());
}

std::vector<const SkipFilter*> TestSelection::skips_of(const Strings& ids, const Strings& marks) const {
  std::vector<const SkipFilter*> skips;
  for (const std::size_t place : skips_.matching(ids, marks)) skips.push_back(&selection_.skips[place]);
  return skips;
}

std::vector<std::uint32_t> TestSelection::quarantines_of(const Strings& ids, const Strings& marks) const {
  std::vector<std::uint32_t> numbers;
  for (const std::size_t place : quarantines_.matching(ids, marks))
    numbers.push_back(selection_.quarantines[place].number);
  return numbers;
}

TestSelection::FilterSet::FilterSet(std::vector<const TestFilter*> filters) : filters_(std::move(filters)) {
  std::vector<std::string_view> patterns;
  for (std::size_t place = 0; place < filters_.size(); ++place) {
    const TestFilter& filter = *filters_[place];
    if (!filter.names.empty()) continue;  // Those of PyTorch's lists are Python's.
    if (filter.ids.empty() && filter.patterns.empty()) general_.insert(place);
    for (const std::string& id : filter.ids) by_id_.emplace(id, place);
    patterns.insert(patterns.end(), filter.patterns.begin(), filter.patterns.end());
    pattern_owners_.resize(patterns.size(), place);
  }
  patterns_ = WildcardSet(std::move(patterns));
}

std::set<std::size_t> TestSelection::FilterSet::matching(const Strings& ids, const Strings& marks) const {
  std::set<std::size_t> named;
  std::set<std::size_t> fitted;
  for (const std::string& id : ids) {
    for (auto [entry, end] = by_id_.equal_range(id); entry != end; ++entry) named.insert(entry->second);
    for (const std::size_t pattern : patterns_.fitting(id)) fitted.insert(pattern_owners_[pattern]);
  }
  std::set<std::size_t> places = general_;
  places.insert(named.begin(), named.end());
  places.insert(fitted.begin(), fitted.end());
  std::erase_if(places, [&](std::size_t place) {
    const TestFilter& filter = *filters_[place];
    return (!filter.ids.empty() && !named.contains(place)) ||
           (!filter.patterns.empty() && !fitted.contains(place)) ||
           !expressions_hold(filter, ids.front(), marks);
  });
  return places;
}

}  // namespace coord::runners
