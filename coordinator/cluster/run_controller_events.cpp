// What the controller makes of the news from agents.
#include <algorithm>

#include "coordinator/cluster/run_controller.hpp"

namespace coord::cluster {

using event::Stop;
using schedule::AttemptEnd;
using Stage = Admission::Stage;

void RunController::on_event(wire::LinkServerEvent event, Seconds now) {
  if (ended_) return;
  std::visit(Overloaded{
                 [&](wire::Heard& heard) {
                   const bool known = admission_.members().contains(heard.node);
                   if (!known && !std::holds_alternative<msg::Hello>(heard.message)) return;
                   try {
                     on_message(heard.node, std::move(heard.message), now);
                   } catch (const Error& error) {
                     send_away(heard.node, fmt::format("it broke the protocol: {}", error.what()), "", now);
                   }
                 },
                 [&](const wire::Gone& gone) {
                   if (!admission_.members().contains(gone.node)) return;
                   emit(event::Fault{.at = now, .node = name_of(gone.node), .text = "lost: " + gone.reason});
                   remove(gone.node, AttemptEnd::lost, now);
                 },
                 [&](const wire::TurnedAway& turned_away) {
                   if (said_.insert(turned_away.reason).second)
                     emit(event::Warning{.text = turned_away.reason});
                 },
                 [&](wire::AgentSeen& seen) { standing_.on_seen(std::move(seen), now); },
             },
             event);
}

void RunController::on_message(NodeId node, msg::ToCoordinator message, Seconds now) {
  if (const auto member = admission_.members().find(node); member != admission_.members().end()) {
    if (!member->second.gpus.from_agent(message)) return;
    if (handovers_ && handovers_->take(node, message, now)) return;
  }
  std::visit(
      Overloaded{
          [&](msg::Hello& hello) {
            admission_.on_hello(node, std::move(hello));
            standing_.on_hello(node, admission_.members().at(node).hello, now);
            if (handovers_) handovers_->on_hello(node, admission_.members().at(node).hello, now);
          },
          [&](msg::Pong& pong) { admission_.on_pong(node, pong); },
          [&](msg::Want& want) { admission_.on_want(node, want); },
          [&](msg::Ready& ready) {
            admission_.on_ready(node, std::move(ready.facts), now);
            standing_.on_ready(node, now);
          },
          [&](msg::Listed& listed) { admission_.on_listed(node, std::move(listed.files)); },
          [&](msg::Verified& answer) { admission_.on_verified(node, answer); },
          [&](msg::Unfit& unfit) { on_unfit(node, std::move(unfit), now); },
          [&](msg::Leaving& leaving) {
            emit(event::Warning{
                .text = fmt::format("{} left and handed its work back: {}", name_of(node), leaving.reason)});
            release({{.node = node, .may_return = false}}, now);
          },
          [&](msg::Warning& warning) {
            const auto job =
                scheduler_ && warning.attempt ? scheduler_->job_of(node, *warning.attempt) : std::nullopt;
            // What every node says alike is said once.
            if (job || warning.is_caveat || said_.insert(warning.text).second) {
              emit(event::Warning{
                  job, job || settings_.nodes == 1 ? warning.text : name_of(node) + ": " + warning.text,
                  warning.is_caveat});
            }
          },
          [&](auto&) { on_work_message(node, std::move(message), now); },
      },
      message);
}

void RunController::on_work_message(NodeId node, msg::ToCoordinator message, Seconds now) {
  if (admission_.members().at(node).stage != Stage::working)
    return admission_.put_aside(node, std::move(message));
  const auto store = [&](const auto& piece) {
    scheduler_->on_message(node, msg::Started{piece.attempt}, now);
    io_.store(piece);
  };
  if (const auto* output = std::get_if<msg::Output>(&message)) return store(*output);
  if (const auto* piece = std::get_if<msg::FilePiece>(&message)) return store(*piece);
  if (const auto* refused = std::get_if<msg::Refused>(&message)) {
    const auto job = scheduler_->job_of(node, refused->attempt);
    if (!job) throw Error("it spoke of an attempt that it does not hold");
    if (!stopping_) stop(Stop::misconfigured, run_.plan.jobs[*job].label() + ": " + refused->reason, now);
    return;
  }
  if (const auto* collected = std::get_if<msg::Collected>(&message)) selections_.on_collected(*collected);
  scheduler_->on_message(node, std::move(message), now);
}

void RunController::on_unfit(NodeId node, msg::Unfit unfit, Seconds now) {
  // A mistake in the command or the suite shows on every node alike, and deserves one line.
  const int dispensable = settings_.nodes - (settings_.launched ? settings_.min_nodes : 1);
  const bool nobody_else = unfit.blame == msg::Blame::configuration && !scheduler_ &&
                           ++misconfigured_nodes_ > dispensable && admission_.count(Stage::fit) == 0;
  if (unfit.blame == msg::Blame::isolation && stopping_) return;
  if (nobody_else || unfit.blame == msg::Blame::isolation) {
    const std::string where = settings_.nodes > 1 ? name_of(node) + ": " : "";
    return stop(Stop::misconfigured, where + unfit.reason + (unfit.output.empty() ? "" : "\n" + unfit.output),
                now);
  }
  send_away(node, unfit.reason, std::move(unfit.output), now);
}

void RunController::send_away(NodeId node, const std::string& reason, std::string output, Seconds now) {
  link_server_.send(node, msg::End{reason});
  link_server_.dismiss(node);
  if (!admission_.members().contains(node))
    return emit(event::Warning{.text = "an agent was turned away: " + reason});
  last_setback_ = name_of(node) + ": " + reason;
  emit(event::Fault{.at = now, .node = name_of(node), .text = reason, .output = std::move(output)});
  remove(node, AttemptEnd::interrupted, now);
  retention_.on_sent_away(node);
}

void RunController::on_agent_ended(const std::string& name, const std::string& cause, Seconds now) {
  if (ended_) return;
  const auto& members = admission_.members();
  const auto member =
      std::ranges::find_if(members, [&](const auto& entry) { return entry.second.hello.offer.name == name; });
  // One that was sent away ends for that reason, which has been given.
  if (member == members.end() && last_setback_.starts_with(name + ": ")) return;
  last_setback_ = name + ": " + cause;
  emit(event::Fault{.at = now, .node = name, .text = "the agent ended: " + cause});
  if (member == members.end()) return;
  link_server_.drop(member->first);
  remove(member->first, AttemptEnd::lost, now);
}

}  // namespace coord::cluster
