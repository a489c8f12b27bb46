#include "tests/sim/agent.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace coord::sim {

Agent::Agent(const Story& story, Random& random, std::size_t machine, int life, Seconds now)
    : story_(story),
      random_(random),
      machine_(machine),
      now_(now),
      uplink_(fmt::format("{}.{}", machine, life)) {
  start_afresh();
}

void Agent::start_afresh() {
  workers_.emplace(static_cast<Workload&>(*this),
                   [this](const msg::ToCoordinator& message) { uplink_.send(message); });
  uplink_.open({.offer = story_.offers[machine_]}, now_);
}

void Agent::receive(std::string_view bytes, Seconds now) {
  now_ = now;
  std::vector<wire::LinkEvent> events;
  uplink_.receive(bytes, now, events);
  handle(events);
}

void Agent::handle(const std::vector<wire::LinkEvent>& events) {
  for (const wire::LinkEvent& event : events) {
    const auto* message = std::get_if<msg::ToAgent>(&event);
    if (message == nullptr || std::holds_alternative<msg::End>(*message)) return start_afresh();
    if (std::holds_alternative<msg::Begin>(*message))
      uplink_.send(msg::Ready{{.python = "3", .packages = {{"pytest", "9"}}}});
    workers_->receive(*message, now_);
  }
}

void Agent::advance(Network& network, Seconds now) {
  now_ = now;
  std::vector<wire::LinkEvent> events;
  uplink_.expire(now, events);
  handle(events);
  workers_->advance(now);
  for (std::string& frame : uplink_.flush(now))
    network.send({machine_, Direction::to_coordinator, std::move(frame)}, now);
}

Seconds Agent::wake_at() const { return std::min(uplink_.wake_at(), workers_->wake_at()); }

Seconds Agent::startup(const msg::Assign& /*attempt*/) { return random_.time(0.01, 0.5); }

std::vector<TestCase> Agent::collect(const msg::Assign& attempt) {
  std::vector<TestCase> cases;
  for (const auto& [id, test] : story_.tests.at(attempt.launch.file))
    cases.push_back({.id = id, .classname = test.classname});
  return cases;
}

Agent::Test Agent::run(const msg::Assign& attempt, const std::string& id) {
  const StoryTest& test = story_.tests.at(attempt.launch.file).at(id);
  const bool on_sick_gpu =
      story_.first_gpu_is_sick && machine_ == 0 && std::ranges::count(attempt.lease.devices, 0) > 0;
  if (test.temper == Temper::crashes ||
      (now_ < story_.weather.calm_from && random_.chance(story_.weather.worker_crashes))) {
    return {.result = {.outcome = Outcome::error, .duration = test.time / 2, .type = error_type::crash},
            .ends_process = true};
  }
  if (on_sick_gpu) return {{.outcome = Outcome::failed, .duration = test.time / 10, .type = "sick"}};
  const bool fails = test.temper == Temper::fails || (test.temper == Temper::flaky && random_.chance(0.5));
  return {{.outcome = fails ? Outcome::failed : Outcome::passed, .duration = test.time}};
}

}  // namespace coord::sim
