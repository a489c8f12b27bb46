#include "coordinator/cli/bisect_trials.hpp"

#include <algorithm>
#include <cstdio>

#include "coordinator/suite/skips/skips.hpp"

namespace coord::commands {
namespace {

/// A test that ends a trial's process gets a second chance, since it may be the one that spoils.
constexpr int most_stops = 2;

/// A trial has its GPUs to itself, since a failure beside neighbours would prove nothing.
Needs needs_of_trial(const repro::Target& target, bool has_gpus) {
  Needs needs = settle_gpus(target.job.needs, target.lease ? !target.lease->devices.empty() : has_gpus);
  if (needs.gpus == GpuCount::all || needs.max_gpus > 0)
    needs.exclusive = std::max(needs.exclusive, Exclusive::gpu);
  return needs;
}

bool overlap(const Lease& one, const Lease& other) {
  return one.slot == other.slot ||
         std::ranges::find_first_of(one.devices, other.devices) != one.devices.end();
}

}  // namespace

BisectTrials::BisectTrials(const repro::Target& target, BisectAgents& agents)
    : target_(target),
      agents_(agents),
      launch_(target.plan.jobs.front().launch),
      earlier_(target.before.value_or(Strings{})) {
  for (BisectAgents::News& news : agents_.take_early_news()) on_news(news);
  if (!target.before && target.job.isolate == Isolate::file) collect_earlier();
}

void BisectTrials::collect_earlier() {
  is_collecting_ = true;
  bisect::Round round{"Collecting the earlier tests of its file", {{}}};
  BisectTrials::run(round);
  if (is_collecting_) throw Error("{} could not be collected: {}", target_.job.label(), obstacle_);
}

std::vector<BisectTrials::Slot> BisectTrials::all_slots() const {
  const auto nodes = agents_.nodes();
  const bool has_gpus =
      std::ranges::any_of(nodes, [](const auto* node) { return !node->offer.devices.empty(); });
  const Needs needs = needs_of_trial(target_, has_gpus);
  schedule::Pool pool;
  std::map<NodeId, const event::NodeJoined*> by_id;
  for (const event::NodeJoined* node : nodes) {
    pool.add(node->node, node->offer, node->facts);
    by_id[node->node] = node;
  }
  for (const schedule::Resource& gpu : lost_gpus_) {
    if (by_id.contains(gpu.node)) pool.set_state(gpu, schedule::DeviceState::retired);
  }
  std::vector<Slot> slots;
  while (const auto place = pool.find(needs)) {
    pool.take(*place, needs);
    const event::NodeJoined* node = by_id.at(place->node);
    if (!stuck_slots_.contains({place->node, place->lease.slot}))
      slots.push_back({node, place->lease, node->offer.name + ", " + describe_lease(place->lease)});
  }
  if (slots.empty() && !agents_.expects_one())
    throw BisectStopped(ExitCode::incomplete,
                        nodes.empty() ? "no agent is left" : pool.explain_misfit(needs));
  std::ranges::stable_partition(slots, [&](const Slot& slot) { return slot.place == target_.place; });
  return slots;
}

std::vector<BisectTrials::Slot> BisectTrials::await_slots() {
  while (true) {
    if (std::vector<Slot> slots = all_slots(); !slots.empty()) return slots;
    for (BisectAgents::News& news : agents_.exchange()) on_news(news);
  }
}

void BisectTrials::let_drained_go() {
  for (const NodeId node : agents_.draining()) {
    if (std::ranges::none_of(running_, [&](const auto& attempt) { return attempt.second.node == node; }))
      agents_.let_go(node);
  }
}

Strings BisectTrials::slots() {
  Strings places;
  for (Slot& slot : await_slots()) places.push_back(std::move(slot.place));
  return places;
}

void BisectTrials::run(bisect::Round& round) {
  fmt::print("{}\n", round.purpose);
  std::fflush(stdout);
  restarts_ = 0;
  stops_.clear();
  for (bisect::Trial& trial : round.trials) waiting_.push_back(&trial);
  for (std::size_t busy = ~std::size_t{0}; !waiting_.empty() || !running_.empty();) {
    let_drained_go();
    if ((running_.size() != busy || running_.empty()) && !waiting_.empty()) start_what_fits();
    busy = running_.size();
    for (BisectAgents::News& news : agents_.exchange()) on_news(news);
    if (round.ends_at_a_failure &&
        std::ranges::count(round.trials, bisect::Seen::failed, &bisect::Trial::seen) > 0)
      cancel_all();
  }
}

void BisectTrials::start_what_fits() {
  const std::vector<Slot> slots = await_slots();
  const std::vector<NodeId> draining = agents_.draining();
  const auto suits = [](const bisect::Trial& trial, const Slot& slot) {
    return trial.places.empty() || std::ranges::count(trial.places, slot.place) > 0;
  };
  for (bisect::Trial* trial : waiting_) {
    if (std::ranges::none_of(slots, [&](const Slot& slot) { return suits(*trial, slot); }))
      trial->places.clear();  // They have gone out of service.
  }
  for (const Slot& slot : slots) {
    const bool is_busy = std::ranges::any_of(running_, [&](const auto& attempt) {
      return attempt.second.node == slot.node->node && overlap(attempt.second.lease, slot.lease);
    });
    const auto next =
        std::ranges::find_if(waiting_, [&](const bisect::Trial* trial) { return suits(*trial, slot); });
    if (is_busy || next == waiting_.end() || std::ranges::count(draining, slot.node->node) > 0) continue;
    start(**next, slot);
    waiting_.erase(next);
  }
}

void BisectTrials::start(bisect::Trial& trial, const Slot& slot) {
  const Site site = site_of(slot.node->facts, slot.node->offer.devices, slot.lease);
  const auto applied_to = [&](const Job& job) {
    suite::Applied applied = suite::apply_skips(target_.plan, job, site);
    applied.selection.piece.reset();
    return applied;
  };
  const std::vector<Job>& jobs = target_.plan.jobs;
  suite::Applied applied = applied_to(jobs.front());
  msg::Assign assignment{.attempt = next_attempt_++,
                         .launch = launch_,
                         .lease = slot.lease,
                         .scope = is_collecting_ ? msg::Scope::all : msg::Scope::listed,
                         .skip_file = applied.skip_file,
                         .companions = std::vector<Companion>{},
                         .partial = true,
                         .run_scope = target_.plan.scope,
                         .identity = {slot.lease.slot, slot.node->offer.slots(), "bisect"}};
  assignment.launch.selection = std::move(applied.selection);
  for (auto job = jobs.begin() + 1; job != jobs.end(); ++job)
    assignment.companions->push_back({job->file(), applied_to(*job).selection});
  bisect::Tests earlier = trial.earlier;
  std::erase_if(earlier, [&](std::size_t test) {
    const auto stops = stops_.find({&trial, test});
    return stops != stops_.end() && stops->second >= most_stops;
  });
  trial.is_whole = earlier.size() == trial.earlier.size();
  for (const std::size_t test : earlier) assignment.tests.push_back(earlier_[test]);
  if (!is_collecting_) assignment.tests.push_back(target_.id);
  assignment.only_first = is_collecting_;
  assignment.imports = imports_;
  trial.place = slot.place;
  running_[assignment.attempt] = {&trial, slot.node->node, slot.lease, std::move(earlier)};
  agents_.assign(slot.node->node, std::move(assignment));
}

void BisectTrials::on_news(BisectAgents::News& news) {
  if (!news.message) {
    for (const auto& [id, attempt] : std::map(running_)) {
      if (attempt.node == news.node) end(id, true);
    }
    return;
  }
  const auto trial_of = [&](AttemptId id) {
    const auto found = running_.find(id);
    return found != running_.end() && found->second.node == news.node ? &found->second : nullptr;
  };
  std::visit(
      Overloaded{
          [&](const msg::Collected& collected) {
            if (is_collecting_ && trial_of(collected.attempt) != nullptr) on_collected(collected.cases);
          },
          [&](const msg::TestEnded& ended) {
            Running* attempt = trial_of(ended.attempt);
            if (attempt != nullptr && !attempt->void_result && !attempt->cancelled)
              on_test_ended(*attempt, ended);
          },
          [&](const msg::Reported& reported) { obstacle_ = headline_of(reported.result); },
          [&](const msg::Refused& refused) { throw Error("{}: {}", target_.job.label(), refused.reason); },
          [&](const msg::Finished& finished) {
            const Running* attempt = trial_of(finished.attempt);
            if (attempt == nullptr) return;
            if (imports_) imports_->add(finished.usage.import_facts);
            if (finished.ending == msg::Ending::unshared) {
              launch_.preload.clear();
              imports_.reset();
            }
            end(finished.attempt, attempt->void_result || finished.ending != msg::Ending::ran);
          },
          [&](const msg::DeviceHealth& health) { on_health(news.node, health); },
          [&](const msg::LeaseStuck& stuck) {
            stuck_slots_.emplace(news.node, stuck.lease.slot);
            for (const int device : stuck.lease.devices) on_health(news.node, {device, msg::Health::sick});
          },
          [](const auto&) {},
      },
      *news.message);
}

void BisectTrials::on_collected(const std::vector<TestCase>& cases) {
  const auto own = std::ranges::find(cases, target_.id, &TestCase::id);
  if (own == cases.end()) {
    throw Error("{} is not among the {} of its file; give its id as `coord run` prints it", target_.id,
                counted(cases.size(), "test"));
  }
  std::transform(cases.begin(), own, std::back_inserter(earlier_),
                 [](const TestCase& test) { return test.id; });
  is_collecting_ = false;
  cancel_all();
}

void BisectTrials::on_test_ended(Running& attempt, const msg::TestEnded& ended) {
  attempt.stopper.reset();
  if (ended.position >= attempt.earlier.size()) return on_result(*attempt.trial, ended.result);
  if (!is_red(ended.result.outcome)) return;
  attempt.stopper = attempt.earlier[ended.position];
  attempt.stopper_failure = headline_of(ended.result);
}

void BisectTrials::on_result(bisect::Trial& trial, const Result& result) {
  // The test is the last of its process here, so it also gets the errors of fixtures that end after it.
  const bool is_of_shared_fixture =
      result.rerun == Rerun::behind_earlier && result.outcome == Outcome::error && target_.failure &&
      target_.failure->rerun != Rerun::behind_earlier && target_.failure->type != result.type;
  if (result.outcome == Outcome::skipped || result.type == error_type::not_run) {
    obstacle_ = headline_of(result);
  } else if (is_red(result.outcome) && !is_of_shared_fixture) {
    trial.seen = bisect::Seen::failed;
    failure_ = headline_of(result);
  } else {
    trial.seen = bisect::Seen::passed;
  }
}

void BisectTrials::on_health(NodeId node, const msg::DeviceHealth& health) {
  const auto nodes = agents_.nodes();
  const auto own = std::ranges::find(nodes, node, &event::NodeJoined::node);
  if (own == nodes.end() || health.device < 0 || health.device >= std::ssize((*own)->offer.devices)) return;
  if (health.health == msg::Health::ready) {
    lost_gpus_.erase({node, health.device});
    return;
  }
  lost_gpus_.insert({node, health.device});
  fmt::print(stderr, "{}\n",
             printable(fmt::format("{}, GPU {} takes no trials: {}", (*own)->offer.name, health.device,
                                   health.reason)));
  for (auto& [id, attempt] : running_) {
    if (attempt.node == node && std::ranges::count(attempt.lease.devices, health.device) > 0)
      attempt.void_result = true;
  }
}

void BisectTrials::end(AttemptId attempt, bool run_again) {
  const Running ended = running_.extract(attempt).mapped();
  if (ended.cancelled || ended.trial->seen != bisect::Seen::nothing || !(run_again || ended.stopper)) return;
  constexpr int most_restarts = 100;
  if (run_again && ++restarts_ > most_restarts)
    throw BisectStopped(ExitCode::incomplete, "its tries keep being cut off");
  if (!run_again && ++stops_[{ended.trial, *ended.stopper}] == most_stops)
    left_out_[earlier_[*ended.stopper]] = ended.stopper_failure;
  waiting_.push_front(ended.trial);
}

void BisectTrials::cancel_all() {
  waiting_.clear();
  for (auto& [id, attempt] : running_) {
    if (!std::exchange(attempt.cancelled, true)) agents_.cancel(attempt.node, id);
  }
}

std::string BisectTrials::headline_of(const Result& result) const {
  constexpr std::size_t longest = 240;
  std::string message = result.message;
  agents_.secrets().hide_in(message);
  const std::string line = valid_utf8(first_line(trim(message)).substr(0, longest));
  return line.empty() ? result.type : line;
}

}  // namespace coord::commands
