#include "coordinator/terminal/activity.hpp"

namespace coord::terminal {

void Activity::apply(const Event& event) {
  const auto count = [this](const event::TestEnded& ended) {
    const auto attempt = ended.attempt && !ended.will_rerun ? running.find(*ended.attempt) : running.end();
    if (attempt == running.end()) return;
    Tally& tally = tallies[attempt->second];
    ++tally.tests;
    if (is_red(ended.result.outcome) && !ended.quarantine) ++tally.red;
  };
  std::visit(Overloaded{
                 count,
                 [this](const event::AttemptStarted& started) { running[started.attempt] = started.node; },
                 [this](const event::AttemptEnded& ended) { running.erase(ended.attempt); },
                 [this](const event::RunResumed&) { running.clear(); },
                 [this](const event::RunEnded&) { running.clear(); },
                 [](const auto&) {},
             },
             event);
}

}  // namespace coord::terminal
