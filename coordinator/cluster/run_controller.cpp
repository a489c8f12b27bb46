#include "coordinator/cluster/run_controller.hpp"

#include <algorithm>

namespace coord::cluster {
namespace {

using event::Stop;
using schedule::AttemptEnd;
using Stage = Admission::Stage;

/// Longer than an agent takes to get from SIGINT to SIGKILL.
constexpr Seconds stop_grace{10};
/// How often running files are looked at for tails worth taking, when nothing else happens.
constexpr Seconds review_interval{0.25};

}  // namespace

RunController::RunController(Settings settings, const RunRecord& run, wire::LinkServer& link_server,
                             RunIo& host, Seconds now)
    : settings_(std::move(settings)),
      run_(run),
      link_server_(link_server),
      io_(host),
      admission_(settings_, run, link_server, host),
      standing_(settings_, admission_, link_server, host, now),
      run_deadline_(now + settings_.run_timeout) {
  if (!run.planned) return;
  settings_.min_nodes = 1;  // The run had its quorum, and may have lost nodes since.
  estimates_ = host.estimate(run.plan);
  handovers_.emplace(settings_, run, link_server, host, static_cast<Sink&>(*this), now);
}

void RunController::assign(NodeId node, JobId job, msg::Assign assignment) {
  selections_.add_to(assignment, job);
  assignment.may_retry = run_.plan.jobs[job].retries > 0;
  assignment.lease = admission_.members().at(node).gpus.to_agent(std::move(assignment.lease));
  link_server_.send(node, std::move(assignment));
}

void RunController::release(const Releases& releases, Seconds now) {
  for (const auto& [node, reason, may_return] : releases) {
    link_server_.send(node, msg::End{reason});
    if (may_return) {
      link_server_.release(node);
    } else {
      link_server_.dismiss(node);
    }
    remove(node, AttemptEnd::interrupted, now);
  }
}

void RunController::remove(NodeId node, AttemptEnd how, Seconds now) {
  if (admission_.members().at(node).stage == Stage::working) {
    scheduler_->remove_node(node, how, now);
    retention_.on_left(node);
  }
  if (run_.nodes.contains(node)) emit(event::NodeLeft{node, now});
  admission_.remove(node);
  standing_.on_left(now);
}

void RunController::advance(const LaunchStatus& launch_status, Seconds now) {
  if (ended_) return;
  if (!stopping_ && now >= run_deadline_) {
    stop(Stop::incomplete, "the run reached its time limit of " + format_duration(settings_.run_timeout),
         now);
  }
  try {
    if (!stopping_) release(retention_.drained(scheduler_if_any()), now);
    if (!stopping_ && !scheduler_) gather(launch_status, now);
    if (!stopping_ && scheduler_) work(launch_status, now);
    if (!stopping_) yield_agents(now);
  } catch (const schedule::Refusal& refusal) {
    stop(Stop::misconfigured, refusal.what(), now);
  } catch (const Error& error) {
    stop(scheduler_ ? Stop::incomplete : Stop::misconfigured, error.what(), now);
  }
  if (stopping_ && (!scheduler_ || !scheduler_->running() || now >= stop_deadline_)) end(now);
}

void RunController::gather(const LaunchStatus& launch_status, Seconds now) {
  review_standing_agents(now);
  const int greeted = admission_.count(Stage::greeted);
  if (!settings_.needs_all_at_once && greeted < settings_.min_nodes &&
      greeted + standing_.busy_like_members() >= settings_.min_nodes)
    settings_.min_nodes = greeted;
  if (!run_.planned && admission_.listing() && admission_.count(Stage::prepared) >= settings_.min_nodes)
    plan(now);
  if (run_.planned && (settings_.plan_only || run_.jobs.empty())) return stop(Stop::finished, "", now);
  for (auto& [node, unfit] : admission_.advance()) {
    if (!stopping_) on_unfit(node, std::move(unfit), now);
  }
  if (stopping_) return;

  if (handovers_ && !handovers_->advance(now)) return;
  if (admission_.count(Stage::fit) >= settings_.min_nodes) {
    wait_deadline_ = never;
    scheduler_.emplace(run_, static_cast<Sink&>(*this), std::move(estimates_),
                       schedule::Policy{settings_.repeat, settings_.max_failures});
  } else if (admission_.count(Stage::greeted) >= settings_.min_nodes || standing_.awaits_one()) {
    wait_deadline_ = never;  // Preparing has time limits of its own, and a queue has none.
  } else if (out_of_patience(launch_status, settings_.min_nodes, now)) {
    std::string advice = launch_status.obstacle.empty() ? last_setback_ : launch_status.obstacle;
    if (advice.empty()) advice = standing_.last_refusal();
    if (advice.empty()) advice = "Start more, or lower --min-nodes";
    stop(Stop::incomplete,
         fmt::format("only {} of {} could serve. {}",
                     std::max(admission_.count(Stage::greeted), standing_.count()),
                     counted(settings_.min_nodes, "agent"), advice),
         now);
  }
}

void RunController::plan(Seconds now) {
  event::Planned planned{.at = now, .plan = io_.plan(*admission_.listing())};
  estimates_ = io_.estimate(planned.plan);
  for (const Estimate& estimate : estimates_) planned.estimates.push_back(estimate.work + estimate.startup);
  emit(std::move(planned));
}

void RunController::work(const LaunchStatus& launch_status, Seconds now) {
  release(retention_.latecomers(*scheduler_), now);
  for (auto& [node, unfit] : admission_.advance()) on_unfit(node, std::move(unfit), now);
  for (const NodeId node : admission_.take_fit()) {
    scheduler_->add_node(node, io_.speed_of(name_of(node)));
    scheduler_->limit_node(node, io_.tenure_of(name_of(node)), now);
    for (msg::ToCoordinator& early : admission_.take_aside(node))
      on_event(wire::Heard{node, std::move(early)}, now);
  }
  release(retention_.displaced(*scheduler_), now);
  scheduler_->advance(now);
  review_standing_agents(now);

  if (scheduler_->reached_failure_limit())
    return stop(Stop::failure_limit, "the run stopped at its limit of failures", now);
  // What ran on CPUs runs again if an agent that is still preparing has GPUs.
  if (scheduler_->done() && !standing_.awaits_one() &&
      !(admission_.expects_gpus() && scheduler_->node_needs().lacks_gpus()))
    return finish(launch_status, now);
  most_present_ = std::max(most_present_, admission_.count(Stage::working));
  release(retention_.unneeded(*scheduler_, now), now);
  if (retention_.replace_missed(*scheduler_, now)) return;  // `launch_status` does not know of them yet.
  if (scheduler_->stranded() && !standing_.awaits_one() &&
      admission_.count(Stage::greeted) == admission_.count(Stage::working)) {
    wait_or_give_up(launch_status, now);
  } else {
    wait_deadline_ = never;
  }
}

void RunController::yield_agents(Seconds now) {
  const Releases releases = retention_.wanted_ahead(scheduler_if_any());
  release(releases, now);
  // They must hear at once that this run still wants them, or one behind it may get them.
  if (!releases.empty()) review_standing_agents(now);
}

void RunController::review_standing_agents(Seconds now) {
  standing_.review(scheduler_if_any(), handovers_ ? &*handovers_ : nullptr, now);
}

void RunController::wait_or_give_up(const LaunchStatus& launch_status, Seconds now) {
  if (!settings_.launched && !standing_.all_have_asked(now)) return;
  const int present = admission_.count(Stage::working);
  const int seen = standing_.misses_one() ? most_present_ : std::max(most_present_, standing_.count());
  const bool could_go_on = scheduler_->node_needs().could_go_on_later();
  const bool help_may_come = could_go_on || seen < settings_.nodes;
  // Where no agent is missing, the wait is for an occupied GPU.
  const int wanted = present == most_present_ && could_go_on ? present : present + 1;
  if (help_may_come && !out_of_patience(launch_status, wanted, now))
    return say_once("Waiting for an agent or a GPU that can take the remaining work.");
  if (present == 0 && standing_.count() == 0) return stop(Stop::incomplete, "no agent was left", now);
  if (scheduler_->use_retired_suspects()) return;
  scheduler_->give_up(
      now, [this](JobId job) { return selections_.skip_on_every_node(job); }, standing_.offers());
  if (scheduler_->done()) finish(launch_status, now);
}

void RunController::finish(const LaunchStatus& launch_status, Seconds now) {
  const std::vector<Offer> offers =
      scheduler_->node_needs().lacks_gpus() ? standing_.offers() : std::vector<Offer>{};
  const auto missed = std::ranges::find_if(offers, [](const Offer& offer) { return !offer.devices.empty(); });
  if (missed == offers.end()) return stop(Stop::finished, "", now);
  if (out_of_patience(launch_status, admission_.count(Stage::working) + 1, now)) {
    return stop(Stop::incomplete,
                fmt::format("the tests ran on CPUs, since {} has GPUs and could not serve this run. Where "
                            "that is enough, set `gpus = 0`",
                            missed->name),
                now);
  }
  say_once("Waiting for an agent with GPUs, since the tests have only run on CPUs.");
}

void RunController::say_once(const std::string& line) {
  if (said_.insert(line).second) io_.say(line);
}

bool RunController::out_of_patience(const LaunchStatus& launch_status, int wanted, Seconds now) {
  if (launch_status.queueing || wait_deadline_ == never) wait_deadline_ = now + settings_.wait;
  return now >= wait_deadline_ || launch_status.agents_left.value_or(wanted) < wanted;
}

void RunController::stop(Stop why, std::string reason, Seconds now) {
  if (stopping_) {
    stop_deadline_ = now;
    return;
  }
  stopping_ = {.stop = why, .reason = std::move(reason)};
  stop_deadline_ = now + stop_grace;
  link_server_.close_doors();
  if (scheduler_) scheduler_->stop();
}

void RunController::end(Seconds now) {
  if (stopping_->stop == Stop::finished) {
    for (std::string& warning : selections_.skip_warnings()) emit(event::Warning{.text = std::move(warning)});
    for (std::string& warning : quarantine_.warnings()) emit(event::Warning{.text = std::move(warning)});
    if (!settings_.plan_only) selections_.report_unmatched_ids(*this, now);
  }
  for (const auto& [node, member] : admission_.members()) {
    link_server_.send(node, msg::End{});
    link_server_.dismiss(node);
  }
  ended_ = true;
  stopping_->at = now;
  emit(*stopping_);
}

Seconds RunController::wake_at(Seconds now) const {
  if (stopping_) return stop_deadline_;
  const Seconds soonest = std::min({run_deadline_, wait_deadline_, standing_.wake_at()});
  if (scheduler_) return std::min(soonest, now + review_interval);
  return std::min(soonest, handovers_ ? handovers_->deadline() : never);
}

Seconds RunController::forecast(Seconds now) const { return scheduler_ ? scheduler_->forecast(now) : never; }

Strings RunController::why_waiting() const {
  if (!standing_.queue_text().empty()) return {standing_.queue_text()};
  if (scheduler_) return scheduler_->why_waiting();
  return {fmt::format("{} of {} joined, {} prepared", admission_.count(Stage::greeted),
                      counted(settings_.min_nodes, "agent"), admission_.count(Stage::prepared))};
}

}  // namespace coord::cluster
