#include "common/wire/run_queue.hpp"

#include <fmt/core.h>

namespace coord::wire {

std::string describe_run(const Ticket& run) {
  return fmt::format("{} ({}{})", run.id, run.user,
                     run.priority == 0 ? "" : fmt::format(", priority {}", run.priority));
}

}  // namespace coord::wire
