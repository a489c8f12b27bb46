#include "agent/serve/agent.hpp"

#include <array>
#include <csignal>

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

namespace coord::serve {
namespace {

constexpr std::size_t backlog_limit = std::size_t{8} << 20U;
/// While messages wait for acknowledgements, which need not wake the loop.
constexpr Seconds backlog_period{0.02};
constexpr Seconds farewell_time{2};

bool has_closed(const pollfd& input) {
  std::string ignored;
  return input.revents != 0 && read_some(input.fd, ignored) == ReadStatus::closed;
}

}  // namespace

ExitCode Agent::serve() {
  // With more arenas, an idle agent would keep what its busiest run has used.
  ::mallopt(M_ARENA_MAX, 1);
  const Offer& offer = agent_context_.machine.offer();
  say(fmt::format("{} offers {} and {}{}", options_.name, describe_devices(offer.devices),
                  counted(offer.cpu_slots, "CPU slot"),
                  offer.devices.empty() ? "" : ", confined by " + agent_context_.machine.confinement_mode()));
  open_session();
  first_monitor_ = std::make_unique<devices::Monitor>(agent_context_.machine, agent_context_.env);
  while (!exit_) step();
  return *exit_;
}

void Agent::step() {
  std::array fds{pollfd{.fd = signals_.fd(), .events = POLLIN},
                 pollfd{.fd = options_.until_eof ? STDIN_FILENO : -1, .events = POLLIN},
                 pollfd{.fd = run_ && !congested() ? run_->fd() : -1, .events = POLLIN}};
  if (monotonic_now() >= options_.give_up_at) {
    complain("cannot reach the coordinator, or it has no room for this agent");
    exit_ = ExitCode::incomplete;
    return;
  }
  const Seconds limit = run_ && congested() ? backlog_period : options_.give_up_at - monotonic_now();
  std::vector<wire::LinkEvent> events = link_.wait(fds, limit);

  // First, since whoever signals the agent may have signalled its workers too, and those are no crashes.
  if (const auto signal = signals_.take()) on_signal(*signal);
  if (exit_) return;
  if (has_closed(fds[1])) return leave("its standard input closed");

  const Overloaded handle{[&](msg::ToAgent& message) { on_message(std::move(message)); },
                          [&](wire::Refused& refused) { on_trouble(refused.reason); },
                          [&](wire::Lost& lost) {
                            on_trouble(lost.reason);
                            if (run_ && !exit_) forward(run_->finish());
                            end_run();
                          }};
  for (wire::LinkEvent& event : events) {
    if (!exit_) std::visit(handle, event);
  }
  if (run_ && !congested()) forward(run_->take_messages());
  if (draining_ && !exit_ && link_.is_free()) exit_ = ExitCode::success;
}

/// A service manager sends SIGHUP for a reload, and a terminal or an ssh connection when it closes.
void Agent::on_signal(int signal) {
  if (signal != SIGHUP || options_.until_eof || (options_.ends_with_terminal && !has_terminal()))
    return leave("it got " + signal_name(signal));
  if (!std::exchange(draining_, true)) say("draining: it finishes its jobs, and takes no more");
  link_.drain();
}

void Agent::on_message(msg::ToAgent message) {
  last_trouble_.clear();
  options_.give_up_at = never;
  if (const auto* end = std::get_if<msg::End>(&message)) return on_end(*end);
  if (const auto* begin = std::get_if<msg::Begin>(&message)) {
    say("joined a run as " + begin->name);
    // Whoever reads the run's output may never see this agent's.
    for (const std::string& warning : agent_context_.machine.warnings())
      link_.send(msg::Warning{.text = warning});
  }
  if (!run_) {
    AgentContext context = agent_context_;
    context.coordinator_host = link_.coordinator_host();
    run_.emplace(context, take_monitor());
  }
  run_->on_message(std::move(message));
}

/// Each run gets a fresh proof. The one from the agent's start counts if the run has come soon after.
std::unique_ptr<devices::Monitor> Agent::take_monitor() {
  constexpr Seconds freshness{60};
  if (first_monitor_ && first_monitor_->age() < freshness) return std::move(first_monitor_);
  first_monitor_.reset();
  return std::make_unique<devices::Monitor>(agent_context_.machine, agent_context_.env);
}

void Agent::on_end(const msg::End& end) {
  if (!end.reason.empty()) {
    say("sent away: " + end.reason);
  } else if (run_) {
    say("the run is over");
  }
  if (options_.once) exit_ = ExitCode::success;
  end_run();
}

void Agent::on_trouble(const std::string& reason) {
  if (std::exchange(last_trouble_, reason) != reason) complain(reason);
  if (options_.once) exit_ = ExitCode::incomplete;
}

void Agent::forward(const std::vector<msg::ToCoordinator>& messages) {
  for (const msg::ToCoordinator& message : messages) {
    if (const auto* stuck = std::get_if<msg::LeaseStuck>(&message)) {
      complain(stuck->reason);
      for (const int device : stuck->lease.devices) stuck_devices_[device] = stuck->reason;
    }
    try {
      link_.send(message);
    } catch (const Error& error) {
      link_.send(msg::Unfit{.reason = error.what()});
    }
  }
}

void Agent::end_run() {
  run_.reset();
  if (exit_) return;
  open_session();
  ::malloc_trim(0);
}

void Agent::open_session() {
  msg::Hello hello{.offer = agent_context_.machine.offer(), .version = COORD_VERSION, .sick = stuck_devices_};
  hello.offer.name = options_.name;
  for (const Device& device : hello.offer.devices) {
    const msg::DeviceHealth health = agent_context_.machine.health(device.index);
    if (health.health == msg::Health::sick) hello.sick[device.index] = health.reason;
  }
  link_.open(hello);
}

void Agent::leave(const std::string& reason) {
  exit_ = ExitCode::success;
  draining_ = false;
  say("leaving: " + reason);
  if (!run_) return;
  run_->stop();
  link_.send(msg::Leaving{reason});
  const Seconds deadline = monotonic_now() + farewell_time;
  while (link_.backlog() > 0 && monotonic_now() < deadline) link_.wait({}, backlog_period);
  run_.reset();
}

bool Agent::congested() const { return link_.backlog() > backlog_limit; }

void Agent::say(std::string_view text) const {
  if (!options_.quiet) complain(text);
}

bool has_terminal() { return static_cast<bool>(Fd(::open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC))); }

void complain(std::string_view text) {
  write_all(STDERR_FILENO, fmt::format("coord-agent: {}\n", printable(text)));
}

}  // namespace coord::serve
