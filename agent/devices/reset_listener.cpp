#include "agent/devices/reset_listener.hpp"

#include <algorithm>

#include <unistd.h>

namespace coord::devices {

// A byte asks. The answer has a line for each event, "+ADDRESS" at its start and "-ADDRESS" at its end, and
// then an empty line.

ResetListener::ResetListener(const Environment& env, Seconds start_limit)
    : process_(reset_listener_role, env), limit_(start_limit) {}

std::vector<ResetEvent> ResetListener::take_events() {
  constexpr Seconds answer_limit{5};
  Seconds deadline = monotonic_now();
  if (!std::exchange(is_asked_, true)) {
    process_.send("?");
    deadline += std::exchange(limit_, std::min(limit_, answer_limit));
  }
  std::vector<ResetEvent> events;
  while (is_asked_) {
    const auto line = process_.receive(deadline);
    if (!line) break;
    is_asked_ = !line->empty();
    if (is_asked_) events.push_back({line->substr(1), line->front() == '-'});
  }
  return events;
}

int reset_listener_main() {
  become_helper();
  const ResetEvents take_events = subscribe_to_amd_resets();
  for (char question = 0; take_events && ::read(helper_fd, &question, 1) == 1;) {
    std::string answer;
    for (const ResetEvent& event : take_events()) answer += (event.is_over ? "-" : "+") + event.pci + "\n";
    write_all(helper_fd, answer + "\n");
  }
  ::_exit(0);
}

}  // namespace coord::devices
