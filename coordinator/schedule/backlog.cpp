#include "coordinator/schedule/backlog.hpp"

#include <algorithm>
#include <utility>

namespace coord::schedule {
namespace {

constexpr int items_to_compare = 8;

bool nearly_as_pressing(const Priority& first, const Priority& other) {
  return first.minus_rank == other.minus_rank && first.can_wait == other.can_wait &&
         other.minus_work <= 0.75 * first.minus_work;
}

}  // namespace

void Backlog::push(std::size_t needs, Priority priority, WorkItem item) {
  priority.serial = pushed_++;
  work_ += priority.work;
  Line& line = lines_[{needs, item.avoid}];
  line.emplace(priority, std::move(item));
}

std::vector<const Backlog::Lines::value_type*> Backlog::by_priority() const {
  std::vector<const Lines::value_type*> lines;
  lines.reserve(lines_.size());
  for (const auto& line : lines_) lines.push_back(&line);
  std::ranges::sort(lines, {}, [](const auto* line) { return line->second.begin()->first; });
  return lines;
}

WorkItem Backlog::pop(const LineKey& key, const Filter& allowed, const Filter& preferred) {
  const auto found = lines_.find(key);
  Line& line = found->second;
  auto chosen = std::ranges::find_if(line, allowed, &Line::value_type::second);
  auto other = chosen;
  for (int seen = 0; seen < items_to_compare && other != line.end(); ++seen, ++other) {
    if (!nearly_as_pressing(chosen->first, other->first)) break;
    if (preferred(other->second) && allowed(other->second)) {
      chosen = other;
      break;
    }
  }
  work_ -= chosen->first.work;
  WorkItem item = std::move(line.extract(chosen).mapped());
  if (line.empty()) lines_.erase(found);
  return item;
}

std::optional<WorkItem> Backlog::pop_if(const LineKey& key, const Filter& fits) {
  if (std::ranges::none_of(lines_.at(key), fits, &Line::value_type::second)) return std::nullopt;
  return pop(key, fits, fits);
}

std::vector<WorkItem> Backlog::pop_all() {
  std::vector<WorkItem> items;
  for (auto& [key, line] : std::exchange(lines_, {})) {
    for (auto& [priority, item] : line) items.push_back(std::move(item));
  }
  work_ = {};
  return items;
}

}  // namespace coord::schedule
