#include "tests/sim/world.hpp"

#include <algorithm>

#include "tests/sim/checks.hpp"

namespace coord::sim {
namespace {

constexpr Seconds time_to_finish{3000};
constexpr Seconds least_step{1e-6};

}  // namespace

World::World(std::uint64_t seed, Bug bug)
    : random_(seed),
      story_(random_, seed % 7 == 1),
      bug_(bug),
      network_(story_.weather, random_),
      machines_(story_.offers.size()) {
  for (RunIo& machine : machines_) machine.wake_at = random_.time(0, 2);
  coordinator_wakes_at_ = random_.time(0, 2);
}

void World::play() {
  while (journal_.empty() || !std::holds_alternative<event::RunEnded>(journal_.back())) {
    now_ = std::max(next_moment(), now_ + least_step);
    if (now_ > story_.weather.calm_from + time_to_finish)
      throw Error("the run does not end, though the faults have");
    step();
  }
  check_outcomes(story_, journal_, passes_);
}

void World::step() {
  start_what_is_down();
  if (now_ >= next_strike_) strike();
  deliver();
  if (coordinator_ && now_ >= coordinator_wakes_at_) run_coordinator();
  for (RunIo& machine : machines_) {
    if (!machine.agent || now_ < machine.wake_at) continue;
    machine.agent->advance(network_, now_);
    machine.wake_at = machine.agent->wake_at();
  }
}

void World::start_what_is_down() {
  if (!coordinator_ && now_ >= coordinator_wakes_at_) {
    coordinator_ = std::make_unique<Coordinator>(story_, journal_, bug_, now_);
    network_.listen(first_port);
  }
  for (std::size_t i = 0; i < machines_.size(); ++i) {
    RunIo& machine = machines_[i];
    if (coordinator_ && coordinator_->given_back().contains(story_.offers[i].name)) {
      machine.agent.reset();
      machine.wake_at = now_ + Seconds(1);
    }
    if (!machine.agent && now_ >= machine.wake_at)
      machine.agent = std::make_unique<Agent>(story_, random_, passes_, i, ++machine.lives, now_);
  }
}

void World::strike() {
  const Weather& weather = story_.weather;
  next_strike_ = now_ < weather.calm_from ? now_ + random_.time(0, 2) : never;
  const auto victim = static_cast<std::size_t>(random_.between(0, static_cast<int>(machines_.size()) - 1));
  if (random_.chance(weather.partitions)) {
    const Seconds until = now_ + random_.time(0, 15);
    if (random_.chance(0.8)) network_.cut(victim, Direction::to_agent, until);
    if (random_.chance(0.8)) network_.cut(victim, Direction::to_coordinator, until);
  }
  if (random_.chance(weather.agent_restarts)) {
    machines_[victim].agent.reset();
    machines_[victim].wake_at = now_ + random_.time(0, 12);
  }
  coordinator_is_doomed_ = coordinator_is_doomed_ || random_.chance(weather.coordinator_restarts);
}

void World::deliver() {
  while (auto datagram = network_.take_due(now_)) {
    if (datagram->direction == Direction::to_coordinator) {
      if (!coordinator_) continue;
      coordinator_->receive(std::move(*datagram), now_);
      coordinator_wakes_at_ = now_;
    } else if (RunIo& machine = machines_[datagram->machine]; machine.agent) {
      machine.agent->receive(std::move(*datagram), now_);
      machine.wake_at = now_;
    }
  }
}

void World::run_coordinator() {
  coordinator_->advance(now_);
  if (coordinator_is_doomed_ && random_.chance(0.3)) {
    coordinator_->record(random_.between(0, 3));
    coordinator_.reset();
    network_.close(first_port);
    coordinator_is_doomed_ = false;
    coordinator_wakes_at_ = now_ + random_.time(0, 12);
    return;
  }
  coordinator_->record();
  coordinator_->answer(network_, now_);
  coordinator_wakes_at_ = coordinator_->wake_at(now_);
}

Seconds World::next_moment() const {
  Seconds next = std::min({next_strike_, network_.next_arrival(), coordinator_wakes_at_});
  for (const RunIo& machine : machines_) next = std::min(next, machine.wake_at);
  return next;
}

}  // namespace coord::sim
