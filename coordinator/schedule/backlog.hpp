#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "coordinator/schedule/work_item.hpp"

namespace coord::schedule {

/// Less starts sooner.
struct Priority {
  int minus_rank = 0;
  bool can_wait = true;  ///< False for what continues a started job: its tail is the run's tail.
  bool narrow = true;    ///< Wide jobs go first, while whole machines are still free.
  Seconds minus_work{};
  std::uint64_t serial = 0;
  Seconds work{};  ///< What is expected. For the order, `minus_work` may allow for more.

  auto operator<=>(const Priority&) const = default;
};

/// The work items that wait for a slot. Those with the same needs stand in one line: if its first fits
/// nowhere, none of the others does, so a long backlog costs nothing to pass over.
class Backlog {
 public:
  struct LineKey {
    std::size_t needs = 0;  ///< Equal numbers stand for equal `Needs`.
    Resources avoid;

    auto operator<=>(const LineKey&) const = default;
  };
  using Line = std::map<Priority, WorkItem>;
  using Lines = std::map<LineKey, Line>;

  void push(std::size_t needs, Priority priority, WorkItem item);

  /// The lines, by the priority of their first work items.
  std::vector<const Lines::value_type*> by_priority() const;

  using Filter = std::function<bool(const WorkItem&)>;
  /// Removes the first of a line's work items that is `allowed`, or one nearly as long that is `preferred`
  /// too. There must be one.
  WorkItem pop(const LineKey& key, const Filter& allowed, const Filter& preferred);
  /// Removes the first of a line's work items that `fits`.
  std::optional<WorkItem> pop_if(const LineKey& key, const Filter& fits);
  std::vector<WorkItem> pop_all();

  const Lines& lines() const { return lines_; }
  bool empty() const { return lines_.empty(); }
  Seconds work() const { return work_; }
  std::uint64_t pushed() const { return pushed_; }

 private:
  Lines lines_;
  Seconds work_{};
  std::uint64_t pushed_ = 0;
};

}  // namespace coord::schedule
