// What the scheduler makes of an agent's messages.
#include "common/base/error.hpp"
#include "coordinator/schedule/scheduler.hpp"

namespace coord::schedule {
namespace {

/// Earlier tests run again for a failure's sake, unless they take longer than both of these.
constexpr Seconds longest_lead_in{60};
constexpr double longest_lead_in_share = 0.05;  ///< Of the run.

}  // namespace

template <class Message, class Handle>
void Scheduler::if_it_counts(NodeId node, Message& message, Seconds now, const Handle& handle) {
  Attempt& attempt = attempt_of(node, message.attempt, now);
  if (attempt.place.node != node) throw Error("it gave a result for an attempt that it does not lead");
  if (!attempt.reset && !attempt.cut_short && !attempt.is<role::Discard>()) {
    handle(attempt);
    return state_.sharing.on_result(attempt);
  }
  if constexpr (requires { message.result; }) {
    if (attempt.reset && !attempt.reset->failure && is_red(message.result.outcome))
      attempt.reset->failure = std::move(message.result);
  }
}

void Scheduler::on_message(NodeId node, msg::ToCoordinator message, Seconds now) {
  std::visit(Overloaded{
                 [&](msg::Started& m) { attempt_of(node, m.attempt, now); },
                 [&](msg::Collected& m) {
                   if_it_counts(node, m, now, [&](Attempt& attempt) { on_collected(attempt, m, now); });
                 },
                 [&](msg::Tied& m) {
                   auto* starting = std::get_if<phase::Starting>(&attempt_of(node, m.attempt, now).phase);
                   if (starting == nullptr) throw Error("it named ties after it had collected");
                   starting->ties = std::move(m.ties);
                 },
                 [&](msg::TestBegan& m) {
                   if_it_counts(node, m, now,
                                [&](Attempt& attempt) { on_test_began(attempt, m.position, now); });
                 },
                 [&](msg::TestEnded& m) {
                   if_it_counts(node, m, now, [&](Attempt& attempt) { on_test_ended(attempt, m, now); });
                 },
                 [&](msg::Reported& m) {
                   if_it_counts(node, m, now,
                                [&](Attempt& attempt) { recorder_.report(attempt, std::move(m), now); });
                 },
                 [&](msg::Released& m) {
                   Attempt* giver = job_of(node, m.attempt) ? state_.find(m.attempt) : nullptr;
                   if (giver != nullptr && !giver->is<role::Discard>())
                     splitter_.on_released(*giver, m.count, now);
                 },
                 [&](msg::WantsMore& m) {
                   if_it_counts(node, m, now, [&](Attempt& attempt) { splitter_.on_wants_more(attempt); });
                 },
                 [&](msg::Finished& m) {
                   const auto job = job_of(node, m.attempt);
                   if (!job) throw Error("it finished an attempt that it does not hold");
                   if (m.ending == msg::Ending::unshared) state_.jobs[*job].shares_imports = false;
                   end_on_node(state_.attempts.at(m.attempt), node,
                               m.ending == msg::Ending::ran ? AttemptEnd::ran : AttemptEnd::interrupted,
                               std::move(m.usage), now);
                 },
                 [&](msg::DeviceHealth& m) {
                   gpu_health_.on_health(resource_of(node, m.device), m.health, m.reason, now);
                 },
                 [&](msg::Relay& m) { relay(node, std::move(m), now); },
                 [&](msg::LeaseStuck& m) { on_stuck(node, m, now); },
                 [](auto&) { throw Error("it sent a message out of turn"); },
             },
             message);
}

/// The first word of an attempt shows that it has started.
Attempt& Scheduler::attempt_of(NodeId node, AttemptId id, Seconds now) {
  if (!job_of(node, id)) throw Error("it spoke of an attempt that it does not hold");
  Attempt& attempt = state_.attempts.at(id);
  if (!attempt.started()) {
    attempt.phase = phase::Starting{};
    attempt.since = now;
    state_.sink.emit(start_of(attempt, now));
    order_.groups().on_started(attempt);
    lookahead_.on_progress(attempt, now);
  }
  return attempt;
}

std::optional<JobId> Scheduler::job_of(NodeId node, AttemptId attempt) const {
  const auto found = state_.attempts.find(attempt);
  if (found == state_.attempts.end() || !found->second.is_open_on(node)) return std::nullopt;
  return found->second.job;
}

Resource Scheduler::resource_of(NodeId node, int device) const {
  if (device < 0 || device >= std::ssize(state_.run.nodes.at(node).joined.offer.devices)) {
    throw Error("it spoke of a device that it does not offer");
  }
  return {node, device};
}

void Scheduler::on_collected(Attempt& attempt, msg::Collected& collected, Seconds now) {
  if (attempt.collected()) throw Error("it collected twice");
  attempt.phase = phase::OutsideTests{};
  state_.sharing.on_collected(attempt);
  limits_.on_collected(attempt.job, collected);
  SchedulerState::JobState& job = state_.jobs[attempt.job];
  state_.observe_startup(attempt.job, now - attempt.since);
  attempt.since = now;

  if (attempt.purpose == Purpose::steal) return splitter_.on_collected(attempt, std::move(collected));
  if (!attempt.tests.empty()) return;
  if (!attempt.is<role::RunTests>()) {
    attempt.tests.resize(collected.cases.size());  // It only has to count them.
    return;
  }
  if (recorder_.doubts(attempt, collected)) return;
  job.splittable = job.splittable && !collected.digest.empty();
  job.collected_at = now;
  rule_parts_.on_collected(attempt, collected);
  recorder_.collect(attempt, std::move(collected), now);
  if (!attempt.tests.empty()) job.pace.weigh(state_.run.jobs[attempt.job]);
  state_.tie(attempt.job, state_.run.jobs[attempt.job].ties);
  attempt.weight_left = job.pace.weight(attempt.tests);
}

void Scheduler::on_test_began(Attempt& attempt, std::size_t position, Seconds now) {
  if (position != attempt.done || position >= attempt.tests.size())
    throw Error("it began a test out of turn");
  attempt.phase = phase::InTest{};
  attempt.since = now;
  if (attempt.is<role::RunTests>())
    state_.sink.emit(event::TestBegan{attempt.id, now, attempt.tests[position]});
  lookahead_.on_progress(attempt, now);
}

void Scheduler::on_test_ended(Attempt& attempt, msg::TestEnded& ended, Seconds now) {
  if (ended.position != attempt.done || attempt.done >= attempt.tests.size())
    throw Error("it ended a test out of turn");
  Pace& pace = state_.jobs[attempt.job].pace;
  const TestIndex test = attempt.tests[attempt.done];
  if (ended.result.outcome != Outcome::error) pace.observe(test, ended.result.duration);
  attempt.weight_left -= pace.weight(test);
  attempt.phase = phase::OutsideTests{};
  attempt.since = now;
  // Results that race with the cancellation are dropped, so that a limit of N failures gives N.
  if (reached_failure_limit()) return state_.discard(attempt);
  if (limits_.stop(attempt.job) && attempt.is<role::RunTests>() && attempt.lead_in.insert(test).second)
    enqueue({attempt.job, Purpose::rest, {test}}, now);
  const bool red = is_red(ended.result.outcome);
  // Only sharing has parted a doubted skip from a file that must stay whole, so no time is too long for it.
  const bool may_need_earlier =
      attempt.skips_to_confirm.contains(test) ? state_.jobs[attempt.job].splittable : red;
  const EarlierTests earlier =
      may_need_earlier ? weigh_earlier_tests(attempt, now) : EarlierTests::affordable;
  recorder_.test_ended(attempt, std::move(ended), earlier, now);
  if (red) enforce_limit(attempt.job, now);
}

EarlierTests Scheduler::weigh_earlier_tests(const Attempt& attempt, Seconds now) const {
  const std::optional<Piece>& piece = state_.run.plan.jobs[attempt.job].launch.selection.piece;
  if (!attempt.detached && !attempt.gave_tail && !attempt.had_neighbours && !piece)
    return EarlierTests::affordable;
  const Pace& pace = state_.jobs[attempt.job].pace;
  const TestIndex failed = attempt.tests[attempt.done];
  double weight = 0;
  for (TestIndex test = 0; test < failed; ++test) weight += pace.weight(test);
  if (piece) {  // As far as is known, the tests of other shards lie evenly between its own.
    weight += pace.total_weight() * (1 / piece->fraction() - 1) * (failed + 1) /
              static_cast<double>(state_.run.jobs[attempt.job].cases.size());
  }
  const Seconds time = pace.seen_rate() * weight;
  return time > longest_lead_in && time > longest_lead_in_share * (now + forecast(now))
             ? EarlierTests::too_long
             : EarlierTests::affordable;
}

void Scheduler::on_stuck(NodeId node, const msg::LeaseStuck& stuck, Seconds now) {
  const Offer& offer = state_.run.nodes.at(node).joined.offer;
  if (stuck.lease.slot < 0 || stuck.lease.slot >= offer.slots())
    throw Error("it spoke of a slot that it does not offer");
  state_.pool.retire_slot(node, stuck.lease.slot);
  for (const int device : stuck.lease.devices)
    gpu_health_.on_health(resource_of(node, device), msg::Health::sick, stuck.reason, now);
  if (stuck.lease.devices.empty()) {
    state_.sink.emit(
        event::Fault{.at = now,
                     .node = offer.name,
                     .text = fmt::format("slot {} is out of service: {}", stuck.lease.slot, stuck.reason)});
  }
}

}  // namespace coord::schedule
