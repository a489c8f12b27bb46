#include "agent/jobs/escalation.hpp"

#include <array>
#include <csignal>

#include "agent/runners/worker_protocol.hpp"

namespace coord::jobs {
namespace {

struct Rung {
  int signal;
  Seconds grace;
};

constexpr std::array ladder{Rung{runners::dump_signal, Seconds(0.25)}, Rung{SIGINT, Seconds(3)},
                            Rung{SIGTERM, Seconds(2)}, Rung{SIGKILL, Seconds(10)}};

}  // namespace

Escalation::Escalation(Seconds now, Stacks stacks) : rung_(stacks == Stacks::dump ? 0 : 1), deadline_(now) {}

std::optional<int> Escalation::advance(Seconds now) {
  if (now < deadline_) return std::nullopt;
  if (rung_ == ladder.size()) {
    exhausted_ = true;
    return std::nullopt;
  }
  deadline_ = now + ladder[rung_].grace;
  return ladder[rung_++].signal;
}

}  // namespace coord::jobs
