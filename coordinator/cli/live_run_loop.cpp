// The coordinator's loop: what a `LiveRun` tells its controller.
#include <algorithm>
#include <csignal>

#include "common/base/digest.hpp"
#include "coordinator/cli/live_run.hpp"
#include "coordinator/store/journal/run_status.hpp"

namespace coord::commands {

using event::Stop;

/// Wait, apply what came, start what fits, record, answer.
void LiveRun::run_loop() {
  agents_->start(
      cli::forwarded_offer_options(arguments_), run_.nodes.empty() ? 0 : run_.nodes.rbegin()->first + 1,
      folder_ ? folder_->id() : "dry-run-" + random_hex(2), folder_ ? run_.started.unix_time : unix_now());
  if (agents_->launcher().is_elastic()) settings_.gives_back = true;
  if (settings_.setup.prepare.empty()) {  // Otherwise the steps may have to write in the checkout first.
    if (folder_) code_.read_ahead();
    fingerprint();  // Waiting for it in the loop would look to other machines like a lost coordinator.
  }
  cluster::RunController controller(settings_, run_, agents_->link_server(), *this, now());
  for (Seconds wake_at{}; !controller.ended();) {
    std::vector<pollfd> others{{.fd = signals_.fd(), .events = POLLIN}};
    for (const int fd : agents_->launcher().descriptors()) others.push_back({.fd = fd, .events = POLLIN});
    const wire::Listener::Incoming incoming = agents_->listener().wait(others, wake_at - now());

    const Seconds at = now();
    for (wire::LinkServerEvent& event : incoming.pass_to(agents_->link_server(), at))
      controller.on_event(std::move(event), at);
    if (others.front().revents != 0) take_signals(controller);
    if (std::any_of(others.begin() + 1, others.end(), [](const pollfd& other) { return other.revents != 0; }))
      take_events(controller);
    const launch::Launcher& launcher = agents_->launcher();
    controller.advance({launcher.agents_left(), launcher.queueing(), launcher.obstacle()}, at);

    flush_journal(controller);  // Record before acknowledging: the agent then discards its copy.
    agents_->listener().send(agents_->link_server().flush(at));
    write_live(&report::LiveResults::flush);
    const Seconds redraw_at =
        settings_.plan_only ? never : console_.tick(run_, at, [&] { return controller.forecast(at); });
    wake_at = std::min({controller.wake_at(at), agents_->link_server().wake_at(), redraw_at,
                        publish_status(controller, at)});
  }
  if (folder_) store::remove_status(folder_->path());
}

Seconds LiveRun::publish_status(const cluster::RunController& controller, Seconds at) {
  if (!folder_) return never;
  if (at < status_due_) return status_due_;
  store::RunStatus status{.at = at, .unix_time = unix_now(), .why_waiting = controller.why_waiting()};
  if (const Seconds remaining = controller.forecast(at); remaining != never) status.remaining = remaining;
  for (const auto& [id, open] : run_.open_attempts) {
    const auto attempt = run_.attempts.find(id);
    if (attempt != run_.attempts.end() && attempt->second.current)
      status.running.push_back(*attempt->second.current);
  }
  store::write_status(folder_->path(), status);
  return status_due_ = at + Seconds(1);
}

void LiveRun::take_signals(cluster::RunController& controller) {
  while (const auto signal = signals_.take()) {
    if (signal == SIGWINCH) {
      console_.resized();
    } else if (signal == SIGUSR1) {
      console_.show_status(run_, now(), controller.why_waiting());
    } else {
      controller.stop(signal == SIGINT ? Stop::interrupted : Stop::terminated,
                      "the run was stopped by " + signal_name(*signal), now());
    }
  }
}

void LiveRun::take_events(cluster::RunController& controller) {
  for (const launch::LaunchEvent& news : agents_->launcher().take_events()) {
    if (const auto* notice = std::get_if<launch::Notice>(&news)) say(notice->line);
    const auto* ended = std::get_if<launch::AgentEnded>(&news);
    // No timeout would notice that the agent of a plain run has gone, however politely.
    if (ended == nullptr || (!ended->failed && kind_ != launch::Kind::plain)) continue;
    if (ended->bad_usage && !run_.planned) {
      controller.stop(Stop::misconfigured,
                      (kind_ == launch::Kind::plain ? "" : ended->name + ": ") + ended->last_line, now());
    } else {
      controller.on_agent_ended(ended->name, ended->last_line, now());
    }
  }
}

void LiveRun::flush_journal(cluster::RunController& controller) {
  if (!journal_ || try_to([&] { journal_->flush(); })) return;
  journal_.reset();  // What it holds stays whole, for `coord resume`.
  controller.stop(Stop::incomplete, "its journal could not be written", now());
}

}  // namespace coord::commands
