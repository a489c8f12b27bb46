#include "tests/sim/shared_world.hpp"

#include <algorithm>

#include "tests/sim/checks.hpp"

namespace coord::sim {
namespace {

constexpr Seconds time_for_all_runs{6000};
constexpr Seconds shortest_step{1e-6};
/// After this, every agent knows of a run.
constexpr Seconds time_to_be_found{2.5};

Story story_without_a_hive(Random& random) {
  for (;;) {
    if (Story story(random, false); story.kind != Kind::hive) return story;
  }
}

bool has_ended(const std::vector<Event>& journal) {
  return !journal.empty() && std::holds_alternative<event::RunEnded>(journal.back());
}

Seconds planned_at(const std::vector<Event>& journal) {
  for (const Event& event : journal) {
    if (const auto* planned = std::get_if<event::Planned>(&event)) return planned->at;
  }
  return never;
}

}  // namespace

SharedWorld::SharedWorld(std::uint64_t seed, Bug bug)
    : random_(seed), story_(story_without_a_hive(random_)), bug_(bug), network_(story_.weather, random_) {
  is_calm_ = story_.kind == Kind::coordinator_only || random_.chance(0.4);
  // An agent that serves the next run cannot hand results over in time, so they may be run again.
  story_.kind = Kind::stormy;
  story_.weather.coordinator_restarts = random_.chance(0.6) ? 0.2 * random_.fraction() : 0;
  if (is_calm_) {
    story_.weather = {.coordinator_restarts = story_.weather.coordinator_restarts,
                      .worker_crashes = story_.weather.worker_crashes,
                      .calm_from = story_.weather.calm_from,
                      .reorders = false};
  }
  // Some jobs fit only the first machine, and no run can wait for an agent that it has never heard of.
  const bool is_mixed = is_calm_ && random_.chance(0.5);
  if (!is_mixed) story_.offers.resize(1);
  for (const std::size_t count = random_.between(2, 6); story_.offers.size() < count;)
    story_.offers.push_back(Offer(story_.offers.back()));
  for (std::size_t index = 0; index < story_.offers.size(); ++index) {
    story_.offers[index].name = fmt::format("node-{}", index);
    story_.offers[index].labels = {{"side", index % 2 == 0 ? "even" : "odd"}};
  }
  hosts_.resize(story_.offers.size());
  for (Host& host : hosts_) host.wake_at = random_.time(0, 1);
  for (int number = 0, count = random_.between(2, 8); number < count; ++number) add_run(number);
}

void SharedWorld::add_run(int number) {
  Run& run = runs_.emplace_back(Run{.story = story_});
  run.wake_at = random_.time(0, random_.chance(0.7) ? 1 : 30);
  run.ticket = {.id = fmt::format("run-{}", number),
                .user = "user",
                .priority = random_.chance(0.4) ? random_.between(-1, 2) : 0,
                .since = run.wake_at};
  Story& story = run.story;
  story.plan.jobs.clear();
  story.estimates.clear();
  for (std::size_t job = 0; job < story_.plan.jobs.size(); ++job) {
    if (job > 0 && random_.chance(0.5)) continue;
    story.plan.jobs.push_back(story_.plan.jobs[job]);
    story.estimates.push_back(story_.estimates[job]);
  }
  int suitable = static_cast<int>(hosts_.size());
  if (random_.chance(0.2)) {
    story.required_labels = {{"side", {"even"}}};
    suitable = (suitable + 1) / 2;
  }
  run.asks_too_much = random_.chance(0.05);
  story.min_nodes = story.nodes = run.asks_too_much ? suitable + 1 : random_.between(1, suitable);
  story.needs_all_at_once = random_.chance(0.4);
  if (story.needs_all_at_once && !run.asks_too_much && random_.chance(0.3))
    story.min_nodes = random_.between(1, story.nodes);
  // Far less than a run may have to wait for its turn.
  if (is_calm_) story.wait = Seconds(15);
}

void SharedWorld::play() {
  while (!std::ranges::all_of(runs_, has_ended, &Run::journal)) {
    now_ = std::max(next_moment(), now_ + shortest_step);
    if (now_ > story_.weather.calm_from + time_for_all_runs)
      throw Error("{} never ends", std::ranges::find_if_not(runs_, has_ended, &Run::journal)->ticket.id);
    step();
  }
  for (const Run& run : runs_) {
    try {
      if (!run.asks_too_much) {
        check_outcomes(run.story, run.journal, {});
      } else if (!contains(std::get<event::RunEnded>(run.journal.back()).reason, "could serve")) {
        throw Error("it did not say that there are too few agents");
      }
      for (const Event& event : run.journal) {
        if (const auto* joined = std::get_if<event::NodeJoined>(&event)) check_order(run, *joined);
      }
    } catch (const Error& error) {
      throw Error("{}: {}", run.ticket.id, error.what());
    }
  }
}

/// No agent goes to a run while one that comes first has yet to start, and could use it.
void SharedWorld::check_order(const Run& served, const event::NodeJoined& joined) const {
  const auto suits = [&](const Run& run) {
    return holds({.label = run.story.required_labels}, {joined.facts, joined.offer.devices});
  };
  if (!suits(served)) throw Error("it took {}, which lacks its label", joined.offer.name);
  for (const Run& other : runs_) {
    const bool comes_first = served.asks_too_much
                                 ? joined.at > served.ticket.since + Seconds(6) && !served.was_killed
                                 : std::pair(-other.ticket.priority, other.ticket.since) <
                                       std::pair(-served.ticket.priority, served.ticket.since);
    const bool waits = !other.was_killed && !other.asks_too_much &&
                       other.ticket.since + time_to_be_found < joined.at &&
                       planned_at(other.journal) > joined.at + Seconds(0.5);
    if (is_calm_ && comes_first && waits && suits(other))
      throw Error("it got {} at {:.2f}s, before {}", joined.offer.name, joined.at.count(), other.ticket.id);
  }
}

void SharedWorld::step() {
  for (Run& run : runs_) {
    if (!run.coordinator && now_ >= run.wake_at) start(run);
    if (now_ >= run.exits_at) stop(run, never);
  }
  for (std::size_t index = 0; index < hosts_.size(); ++index) {
    Host& host = hosts_[index];
    if (!host.agent && now_ >= host.wake_at)
      host.agent = std::make_unique<Agent>(story_, random_, passes_, index, ++host.lives, now_);
  }
  if (now_ >= next_strike_) strike();
  if (now_ >= next_look_) share_ports();
  deliver();
  for (Run& run : runs_) {
    if (!run.coordinator || now_ < run.wake_at) continue;
    run.coordinator->advance(now_);
    run.coordinator->record();
    run.coordinator->answer(network_, now_);
    if (run.coordinator->ended() && run.exits_at == never) run.exits_at = now_ + random_.time(0.01, 2);
    run.wake_at = run.coordinator->ended() ? run.exits_at : run.coordinator->wake_at(now_);
  }
  for (Host& host : hosts_) {
    if (!host.agent || now_ < host.wake_at) continue;
    host.agent->advance(network_, now_);
    host.wake_at = host.agent->wake_at();
  }
}

void SharedWorld::start(Run& run) {
  run.coordinator = std::make_unique<Coordinator>(run.story, run.journal, Bug::none, now_);
  wire::Ticket ticket = run.ticket;
  if (bug_ == Bug::forgets_priority) ticket.priority = 0;
  run.coordinator->link_server().enter_queue(std::move(ticket), false);
  int port = first_port;
  while (ports_.contains(port)) ++port;
  listen(port, run);
  share_ports();
}

void SharedWorld::listen(int port, Run& run) {
  ports_[port] = &run;
  network_.listen(port);
  ports_changed_ = true;
}

void SharedWorld::stop(Run& run, Seconds starts_again_at) {
  for (const auto& [port, holder] : std::map(ports_)) {
    if (holder != &run) continue;
    ports_.erase(port);
    network_.close(port);
  }
  ports_changed_ = true;
  run.coordinator.reset();
  run.wake_at = starts_again_at;
  run.exits_at = never;
}

/// What each run's `Listener` does.
void SharedWorld::share_ports() {
  next_look_ = now_ + Seconds(0.2);
  if (!ports_.empty() && !ports_.contains(first_port))
    listen(first_port,
           *std::next(ports_.begin(), random_.between(0, static_cast<int>(ports_.size()) - 1))->second);
  if (!std::exchange(ports_changed_, false)) return;
  for (Run& run : runs_) {
    if (!run.coordinator) continue;
    std::vector<int> others;
    for (const auto& [port, holder] : ports_) {
      if (holder != &run) others.push_back(port);
    }
    run.coordinator->link_server().list_ports(std::move(others));
    run.wake_at = now_;
  }
}

void SharedWorld::strike() {
  const Weather& weather = story_.weather;
  next_strike_ = now_ < weather.calm_from ? now_ + random_.time(0, 2) : never;
  const auto victim = static_cast<std::size_t>(random_.between(0, static_cast<int>(hosts_.size()) - 1));
  if (random_.chance(weather.partitions)) {
    const Seconds until = now_ + random_.time(0, 15);
    if (random_.chance(0.8)) network_.cut(victim, Direction::to_agent, until);
    if (random_.chance(0.8)) network_.cut(victim, Direction::to_coordinator, until);
  }
  if (random_.chance(weather.agent_restarts)) {
    hosts_[victim].agent.reset();
    hosts_[victim].wake_at = now_ + random_.time(0, 12);
  }
  if (hosts_[victim].agent && !is_calm_ && random_.chance(0.05)) hosts_[victim].agent->drain();
  Run& run = runs_[random_.between(0, static_cast<int>(runs_.size()) - 1)];
  if (run.coordinator && !run.coordinator->ended() && random_.chance(weather.coordinator_restarts)) {
    run.was_killed = true;
    stop(run, now_ + random_.time(0, 30));
  }
}

void SharedWorld::deliver() {
  while (auto datagram = network_.take_due(now_)) {
    if (datagram->direction == Direction::to_agent) {
      Host& host = hosts_[datagram->machine];
      if (!host.agent) continue;
      host.agent->receive(std::move(*datagram), now_);
      host.wake_at = now_;
    } else if (const auto holder = ports_.find(datagram->port); holder != ports_.end()) {
      holder->second->coordinator->receive(std::move(*datagram), now_);
      holder->second->wake_at = now_;
    }
  }
  for (Host& host : hosts_) {
    if (!host.agent || !host.agent->has_drained()) continue;
    host.agent.reset();
    host.wake_at = now_ + random_.time(0, 1);
  }
}

Seconds SharedWorld::next_moment() const {
  Seconds next = std::min({next_strike_, ports_changed_ ? next_look_ : never, network_.next_arrival()});
  for (const Run& run : runs_) next = std::min(next, run.wake_at);
  for (const Host& host : hosts_) next = std::min(next, host.wake_at);
  return next;
}

std::map<std::string, std::vector<Event>> SharedWorld::journals() const {
  std::map<std::string, std::vector<Event>> journals;
  for (const Run& run : runs_) {
    journals[fmt::format("{}, from {:.2f}s, on {} to {} nodes", wire::describe_run(run.ticket),
                         run.ticket.since.count(), run.story.min_nodes, run.story.nodes)] = run.journal;
  }
  return journals;
}

}  // namespace coord::sim
