#include "coordinator/cli/bisect_agents.hpp"

#include <csignal>

#include "common/base/digest.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/suite/config/config.hpp"

namespace coord::commands {

BisectAgents::BisectAgents(const RunOptions& options, const Strings& offer, const suite::Suite& suite,
                           RunSetup setup, Plan plan)
    : signals_({SIGINT, SIGTERM, SIGHUP}),
      options_(options),
      suite_(suite),
      code_(options, suite, store::state_folder(options.estimates.state)),
      pool_(options, [this](const std::string& line) { BisectAgents::say(line); }),
      uses_this_folder_(launch::is_local(launch::chosen_kind(options.launch)) &&
                        !options.launch.workdir.is_set()) {
  settings_.setup = std::move(setup);
  settings_.nodes = launch::node_count(options.launch);
  settings_.min_nodes = options.cluster.least_of(settings_.nodes);
  settings_.launched = launch::chosen_kind(options.launch) != launch::Kind::none;
  settings_.choice = agent_choice(options);
  if (options.cluster.sync) settings_.copy = {code_.snapshot().folder(), code_.snapshot().contents()};
  if (!uses_this_folder_ && !settings_.copy && settings_.setup.prepare.empty()) code_.fingerprint();
  for (const auto& [name, value] : settings_.setup.passed_env) secrets_.add(name, value);

  pool_.start(offer, 0, "bisect-" + random_hex(2), unix_now());
  admission_.emplace(settings_, run_, pool_.link_server(), static_cast<RunIo&>(*this));
  standing_.emplace(settings_, *admission_, pool_.link_server(), static_cast<RunIo&>(*this), monotonic_now());
  run_.apply(event::Planned{.plan = std::move(plan)});  // Only now, or it would count as prepared.
  try {
    gather();
  } catch (const Error&) {
    see_off();
    throw;
  }
}

BisectAgents::~BisectAgents() {
  try {
    see_off();
  } catch (const std::exception& error) {
    BisectAgents::say(error.what());
  }
}

void BisectAgents::gather() {
  using Stage = cluster::Admission::Stage;
  const int wanted = settings_.min_nodes;
  while (admission_->count(Stage::working) < wanted) {
    const bool all_have_come = admission_->count(Stage::greeted) >= wanted;
    if (all_have_come || deadline_ == never || pool_.launcher().queueing() || standing_->awaits_one())
      deadline_ = all_have_come ? never : monotonic_now() + options_.cluster.wait;
    if (monotonic_now() >= deadline_ || pool_.launcher().agents_left().value_or(wanted) < wanted) {
      throw BisectStopped(ExitCode::incomplete,
                          fmt::format("only {} of {} could serve", admission_->count(Stage::greeted),
                                      counted(wanted, "agent")));
    }
    news_ = exchange();
  }
  deadline_ = never;
  settings_.min_nodes = 1;  // From now on, any one agent is worth waiting for.
}

void BisectAgents::see_off() {
  pool_.link_server().close_doors();
  for (const auto& [node, member] : admission_->members()) {
    pool_.link_server().send(node, msg::End{});
    pool_.link_server().dismiss(node);
  }
  pool_.listener().send(pool_.link_server().flush(monotonic_now()));
  pool_.see_off(Seconds(0));
}

std::vector<BisectAgents::News> BisectAgents::exchange() {
  wire::LinkServer& link = pool_.link_server();
  pool_.listener().send(link.flush(monotonic_now()));
  std::vector<pollfd> others{{.fd = signals_.fd(), .events = POLLIN}};
  for (const int fd : pool_.launcher().descriptors()) others.push_back({.fd = fd, .events = POLLIN});
  const auto incoming = pool_.listener().wait(others, std::min(link.wake_at(), deadline_) - monotonic_now());
  if (const auto signal = signals_.take()) {
    throw BisectStopped(signal == SIGINT ? ExitCode::interrupted : ExitCode::terminated,
                        "stopped by " + signal_name(*signal));
  }

  for (wire::LinkServerEvent& event : incoming.pass_to(link, monotonic_now())) {
    if (auto* seen = std::get_if<wire::AgentSeen>(&event))
      standing_->on_seen(std::move(*seen), monotonic_now());
    if (auto* heard = std::get_if<wire::Heard>(&event)) on_message(heard->node, std::move(heard->message));
    if (const auto* gone = std::get_if<wire::Gone>(&event)) remove(gone->node, "lost: " + gone->reason);
    if (const auto* stranger = std::get_if<wire::TurnedAway>(&event))
      emit(event::Warning{.text = stranger->reason});
  }
  for (const launch::LaunchEvent& event : pool_.launcher().take_events()) on_launch_event(event);
  for (const auto& [node, unfit] : admission_->advance()) on_message(node, unfit);
  for (const NodeId node : admission_->take_fit()) {
    for (msg::ToCoordinator& early : admission_->take_aside(node)) news_.push_back({node, std::move(early)});
  }
  share_standing_agents();
  return std::exchange(news_, {});
}

void BisectAgents::share_standing_agents() {
  std::vector<NodeId> leaving = standing_->draining();
  // A trial cannot be handed back, so agents leave only before the first.
  const bool is_held_up = deadline_ != never && std::ssize(admission_->members()) < settings_.min_nodes;
  for (const auto& [node, member] : admission_->members()) {
    if (standing_->is_wanted_ahead(node)) leaving.push_back(node);
  }
  for (const NodeId node : is_held_up ? leaving : std::vector<NodeId>{}) {
    pool_.link_server().send(node, msg::End{});
    pool_.link_server().release(node);
    remove(node, "it is wanted elsewhere");
  }
  standing_->review(nullptr, nullptr, monotonic_now());
}

void BisectAgents::on_message(NodeId node, msg::ToCoordinator message) {
  const auto member = admission_->members().find(node);
  const bool is_member = member != admission_->members().end();
  if (is_member ? !member->second.gpus.from_agent(message) : !std::holds_alternative<msg::Hello>(message))
    return;
  if (const auto* unfit = std::get_if<msg::Unfit>(&message)) {
    const std::string reason = unfit->reason + (unfit->output.empty() ? "" : "\n" + unfit->output);
    if (unfit->blame != msg::Blame::machine && settings_.nodes == 1) throw Error("{}", reason);
    return send_away(node, reason);
  }
  try {
    std::visit(Overloaded{
                   [&](msg::Hello& hello) {
                     standing_->on_hello(node, hello, monotonic_now());
                     admission_->on_hello(node, std::move(hello));
                   },
                   [&](msg::Pong& pong) { admission_->on_pong(node, pong); },
                   [&](msg::Want& want) { admission_->on_want(node, want); },
                   [&](msg::Ready& ready) { admission_->on_ready(node, std::move(ready.facts), {}); },
                   [&](msg::Verified& answer) { admission_->on_verified(node, answer); },
                   [&](msg::Leaving& leaving) { send_away(node, "it left: " + leaving.reason); },
                   [](msg::Warning&) {},
                   [&](auto&) {
                     if (member->second.stage != cluster::Admission::Stage::working)
                       return admission_->put_aside(node, std::move(message));
                     news_.push_back({node, std::move(message)});
                   },
               },
               message);
  } catch (const Error& error) {
    send_away(node, fmt::format("it broke the protocol: {}", error.what()));
  }
}

void BisectAgents::on_launch_event(const launch::LaunchEvent& event) {
  if (const auto* notice = std::get_if<launch::Notice>(&event)) say(notice->line);
  const auto* ended = std::get_if<launch::AgentEnded>(&event);
  if (ended == nullptr) return;
  if (ended->bad_usage) throw Error("{}", ended->last_line);
  for (const auto& [id, member] : admission_->members()) {
    if (member.hello.offer.name != ended->name) continue;
    const NodeId node = id;
    pool_.link_server().drop(node);
    return remove(node, "the agent ended: " + ended->last_line);
  }
  if (ended->failed) say(ended->name + ": " + ended->last_line);
}

void BisectAgents::send_away(NodeId node, const std::string& reason) {
  pool_.link_server().send(node, msg::End{reason});
  pool_.link_server().dismiss(node);
  remove(node, reason);
}

void BisectAgents::remove(NodeId node, const std::string& reason) {
  if (!admission_->members().contains(node)) return;
  say(admission_->members().at(node).hello.offer.name + ": " + reason);
  admission_->remove(node);
  news_.push_back({node});
}

std::vector<const event::NodeJoined*> BisectAgents::nodes() const {
  std::vector<const event::NodeJoined*> working;
  for (const auto& [node, member] : admission_->members()) {
    if (member.stage == cluster::Admission::Stage::working) working.push_back(&run_.nodes.at(node).joined);
  }
  return working;
}

void BisectAgents::let_go(NodeId node) {
  send_away(node, "it is being restarted");
  standing_->review(nullptr, nullptr, monotonic_now());
}

bool BisectAgents::expects_one() const {
  return standing_->awaits_one() || admission_->members().size() > nodes().size();
}

void BisectAgents::assign(NodeId node, msg::Assign assignment) {
  assignment.lease = admission_->members().at(node).gpus.to_agent(std::move(assignment.lease));
  pool_.link_server().send(node, std::move(assignment));
}

void BisectAgents::emit(Event event) {
  if (const auto* joined = std::get_if<event::NodeJoined>(&event)) {
    for (const std::string& name : suite_.config().variables_used) {
      if (joined->facts.env.contains(name)) secrets_.add(name, joined->facts.env.at(name));
    }
    secrets_.add_inherited(joined->facts);
  }
  const std::size_t warnings = run_.warnings.size();
  run_.apply(std::move(event));
  if (run_.warnings.size() > warnings) say("warning: " + run_.warnings.back());
}

void BisectAgents::say(const std::string& line) {
  std::string text = line;
  secrets_.hide_in(text);
  fmt::print(stderr, "{}\n", printable(text));
}

std::optional<Fingerprint> BisectAgents::fingerprint() {
  if (uses_this_folder_ || settings_.copy) return std::nullopt;
  return code_.fingerprint();
}

msg::Verify BisectAgents::files_to_verify(const Plan& plan) {
  return uses_this_folder_ ? msg::Verify{} : msg::Verify{.files = code_.other_job_files(plan)};
}

}  // namespace coord::commands
