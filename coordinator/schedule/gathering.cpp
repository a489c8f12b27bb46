#include "coordinator/schedule/gathering.hpp"

#include <algorithm>

#include "coordinator/schedule/split_point.hpp"

namespace coord::schedule {
namespace {

/// What was let in during the wait makes room for this much of its own time. So each round of such jobs is
/// far shorter than the one before, and they cannot take turns in keeping the job out.
constexpr double share_of_a_newcomer = 0.1;

}  // namespace

Resources Gathering::avoid_of(const Backlog::LineKey& line) const {
  return !line.avoid.empty() && state_.pool.could_fit(state_.needs_at(line.needs), line.avoid) ? line.avoid
                                                                                               : Resources{};
}

std::vector<Gathering::Choice> Gathering::choose(const Backlog::LineKey& line,
                                                 const std::map<NodeId, Seconds>& waits, Seconds now) const {
  const Resources avoid = avoid_of(line);
  const WorkItem& first = state_.backlog.lines().at(line).begin()->second;
  const auto ends_too_soon = [&](const Choice& choice) {
    return !state_.end_times.allows(first, choice.node, now);
  };
  // A node that is being emptied stays chosen, or that might never come to an end.
  const auto order = [&](const Choice& choice) {
    return std::tuple(!choice.lease, std::ranges::count(chosen_, choice.node) == 0, choice.wait);
  };
  std::vector<Choice> best;
  for (const Team& team : state_.pool.teams(state_.needs_at(line.needs), avoid)) {
    std::vector<Choice> choices;
    for (const NodeId node : team.nodes) {
      Choice& choice = choices.emplace_back(Choice{node, state_.pool.free_lease(node, team.needs, avoid)});
      if (!choice.lease && waits.contains(node)) choice.wait = waits.at(node);
    }
    if (std::ssize(choices) - std::ranges::count_if(choices, ends_too_soon) >= team.needs.nodes)
      std::erase_if(choices, ends_too_soon);
    std::ranges::stable_sort(choices, {}, order);
    choices.resize(team.needs.nodes);
    if (best.empty() || order(choices.back()) < order(best.back())) best = std::move(choices);
  }
  return best;
}

bool Gathering::start(const Backlog::LineKey& line, Seconds now) {
  if (!state_.pool.has_enough_open_nodes(state_.needs_at(line.needs))) return false;
  const std::vector<Choice> choices = choose(line, {}, now);
  if (choices.empty() || !choices.back().lease) return false;
  std::vector<Place> places;
  places.reserve(choices.size());
  for (const Choice& choice : choices) places.push_back({choice.node, *choice.lease});
  if (!reserves()) {
    chosen_.clear();
    first_newcomer_.reset();
  }
  state_.assign(*state_.dequeue_if(line, [](const WorkItem&) { return true; }), places.front(), now, nullptr,
                {places.begin() + 1, places.end()});
  return true;
}

void Gathering::reserve(const Backlog::LineKey& line, Seconds now) {
  const Needs& needs = state_.needs_at(line.needs);
  if (!state_.pool.could_fit(needs)) return;
  if (!first_newcomer_) first_newcomer_ = state_.run.next_attempt;
  const std::vector<Choice> choices = choose(line, times_until_room(needs, now), now);
  line_ = line;
  wait_ = {};
  chosen_.clear();
  for (const Choice& choice : choices) {
    chosen_.push_back(choice.node);
    wait_ = std::max(wait_, choice.wait);
    if (choice.lease) {
      state_.pool.take(held_.emplace_back(Place{choice.node, *choice.lease}), needs);
    } else {
      state_.pool.close(choice.node, needs);
    }
  }
}

void Gathering::release() {
  if (!line_) return;
  for (const Place& place : std::exchange(held_, {}))
    state_.pool.give_back(place, state_.needs_at(line_->needs));
  state_.pool.open_all();
  line_.reset();
}

bool Gathering::backfill(Seconds now) {
  const auto is_of_one_node = [&](const auto& line) { return state_.needs_at(line.first.needs).nodes == 1; };
  if (!line_ || wait_ == Seconds(0) || std::ranges::none_of(state_.backlog.lines(), is_of_one_node))
    return false;
  if (held_.empty() && !state_.pool.has_free_slot()) return false;
  const Backlog::LineKey waiting = *line_;
  release();
  for (const auto* line : state_.backlog.by_priority()) {
    const Needs& needs = state_.needs_at(line->first.needs);
    const auto place = needs.nodes == 1 ? state_.pool.find(needs, line->first.avoid) : std::nullopt;
    const auto is_short = [&](const WorkItem& item) {
      return !item.giver && length_of(item) < wait_ && state_.end_times.allows(item, place->node, now);
    };
    if (auto item = place ? state_.dequeue_if(line->first, is_short) : std::nullopt) {
      state_.assign(std::move(*item), *place, now);
      return true;
    }
  }
  reserve(waiting, now);
  return false;
}

bool Gathering::welcomes_takers() const {
  const auto is_of_group = [&](const auto& line) { return state_.needs_at(line.first.needs).nodes > 1; };
  const auto is_in_the_way = [&](const auto& entry) {
    return std::ranges::count(chosen_, entry.second.place.node) > 0;
  };
  return reserves() && std::ranges::all_of(state_.backlog.lines(), is_of_group) &&
         std::ranges::all_of(state_.attempts, is_in_the_way);
}

/// Jobs give their slots back one by one, the soonest first.
std::map<NodeId, Seconds> Gathering::times_until_room(const Needs& needs, Seconds now) const {
  const bool is_whole = needs.exclusive == Exclusive::node || !needs.locks.empty();
  std::map<NodeId, std::vector<Seconds>> ends;
  for (const auto& [id, attempt] : state_.attempts) {
    if (!is_whole && attempt.place.lease.devices.empty() == needs_gpu(needs)) continue;
    const Seconds end = time_to_end(attempt, now) * (id >= first_newcomer_ ? share_of_a_newcomer : 1);
    ends[attempt.place.node].push_back(end);
    for (const Place& peer : attempt.peers) ends[peer.node].push_back(end);
  }
  std::map<NodeId, Seconds> waits;
  for (auto& [node, times] : ends) {
    std::ranges::sort(times);
    const bool needs_all = is_whole || needs.gpus == GpuCount::all;
    waits[node] =
        needs_all ? times.back() : times[std::clamp<std::size_t>(needs.max_gpus, 1, times.size()) - 1];
  }
  return waits;
}

/// What has run for longer than was expected is taken to need as long again.
Seconds Gathering::time_to_end(const Attempt& attempt, Seconds now) const {
  const Pace& pace = state_.jobs[attempt.job].pace;
  if (!pace.known())
    return std::max(now - attempt.since, attempt.done > 0 ? time_left(attempt, pace, now) : Seconds(0));
  return std::max(time_left(attempt, pace, now), now - attempt.since - pace.expected());
}

Seconds Gathering::length_of(const WorkItem& item) const {
  const Pace& pace = state_.jobs[item.job].pace;
  if (!item.tests.empty()) return pace.startup() + pace.rate() * pace.weight(item.tests);
  return pace.known() ? pace.startup() + pace.expected() : unknown_time_ / std::max(unknown_count_, 1);
}

void Gathering::on_job_ran(const Attempt& attempt, Seconds took) {
  if (state_.jobs[attempt.job].pace.known()) return;
  unknown_time_ += took;
  ++unknown_count_;
}

}  // namespace coord::schedule
