#pragma once

#include <cstddef>
#include <optional>

#include "common/base/time.hpp"

namespace coord::jobs {

/// The signals that stop a process, each after the one before has had its time: the request to dump stacks,
/// SIGINT, SIGTERM, SIGKILL. It owns no clock.
class Escalation {
 public:
  enum class Stacks { skip, dump };

  Escalation(Seconds now, Stacks stacks);

  /// The signal that is due, if any.
  std::optional<int> advance(Seconds now);
  Seconds deadline() const { return deadline_; }
  /// Even SIGKILL has had its time.
  bool exhausted() const { return exhausted_; }

 private:
  std::size_t rung_;
  Seconds deadline_;
  bool exhausted_ = false;
};

}  // namespace coord::jobs
