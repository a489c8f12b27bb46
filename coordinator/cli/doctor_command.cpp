#include "coordinator/cli/doctor_command.hpp"

#include <algorithm>
#include <csignal>

#include "common/base/digest.hpp"
#include "common/base/signals.hpp"
#include "coordinator/cli/agent_pool.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/cli/suite_code.hpp"
#include "coordinator/cluster/gpu_choice.hpp"
#include "coordinator/doctor/node_check.hpp"
#include "coordinator/store/journal/run_folder.hpp"

namespace coord::commands {
namespace {

struct DoctorOptions {
  bool json = false;

  cli::Table table() {
    return {{"Output", {{"json", "", "Print JSON, as for a bug report. It holds no secret", &json}}}};
  }
};

void say_aside(const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); }

/// In any other folder, such as a home, nothing is searched for or imported.
bool is_suite(const suite::SuiteOptions& options, const suite::Suite& suite) {
  const auto has = [](const fs::path& file) {
    std::error_code unreadable;
    return fs::exists(file, unreadable);
  };
  return options.config || options.root.is_set() || options.preload.is_set() || has("coord.toml") ||
         std::ranges::any_of(Strings{"conftest.py", "pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"},
                             [&](const std::string& name) { return has(suite.root() / name); });
}

doctor::Checklist checklist_for(const suite::SuiteOptions& options, const suite::Suite& suite) {
  doctor::Checklist checklist{.setup = suite.setup(), .has_suite = is_suite(options, suite)};
  checklist.skips_steps = !std::exchange(checklist.setup.prepare, {}).empty();
  checklist.setup.checks.clear();
  checklist.setup.coverage = false;
  checklist.setup.needs_python = true;
  if (!checklist.has_suite) return checklist;
  try {
    const Strings listed = suite.paths_to_list() ? suite.expected_files() : Strings{};
    doctor::add_import_trials(suite.plan({.listed = listed}).plan, checklist);
  } catch (const Error& error) {
    say_aside(fmt::format("warning: the suite's imports are not checked: {}", error.what()));
  }
  return checklist;
}

/// The I/O around a `NodeCheck` for each agent.
class Doctor {
 public:
  Doctor(const RunOptions& options, const Strings& offer, const doctor::Checklist& checklist,
         SignalPipe& signals)
      : checklist_(checklist),
        signals_(signals),
        agents_(options, say_aside),
        nodes_(launch::node_count(options.launch)),
        min_nodes_(options.cluster.least_of(nodes_)),
        wait_(options.cluster.wait),
        choice_{.labels = agent_choice(options).labels} {
    agents_.start(offer, 0, "doctor-" + random_hex(2), unix_now());
  }

  /// Gives the signal, if one has cut it short.
  std::optional<int> check_all() {
    for (Seconds deadline = monotonic_now() + wait_; !is_done(deadline);) {
      std::vector<pollfd> others{{.fd = signals_.fd(), .events = POLLIN}};
      for (const int fd : agents_.launcher().descriptors()) others.push_back({.fd = fd, .events = POLLIN});
      const Seconds wake_at =
          std::min(agents_.link_server().wake_at(), monotonic_now() < deadline ? deadline : never);
      const wire::Listener::Incoming incoming = agents_.listener().wait(others, wake_at - monotonic_now());
      if (const auto signal = signals_.take()) return signal;

      for (wire::LinkServerEvent& event : incoming.pass_to(agents_.link_server(), monotonic_now()))
        on_event(event);
      for (const launch::LaunchEvent& news : agents_.launcher().take_events()) on_news(news);
      for (auto& [node, check] : checks_) check.advance();
      if (std::ssize(checks_) >= nodes_) agents_.link_server().close_doors();
      agents_.listener().send(agents_.link_server().flush(monotonic_now()));
      if (agents_.launcher().queueing()) deadline = monotonic_now() + wait_;
    }
    agents_.link_server().close_doors();
    agents_.see_off(Seconds(0));
    return std::nullopt;
  }

  std::vector<doctor::NodeReport> reports() const {
    std::vector<doctor::NodeReport> reports = never_came_;
    for (const auto& [node, check] : checks_) reports.push_back(check.report());
    std::ranges::stable_sort(reports, {}, &doctor::NodeReport::name);
    return reports;
  }

  int missing() const { return std::max(0, min_nodes_ - heard_of()); }

 private:
  int heard_of() const { return static_cast<int>(checks_.size() + never_came_.size()); }

  bool is_done(Seconds deadline) {
    if (!std::ranges::all_of(checks_, [](const auto& entry) { return entry.second.is_over(); })) return false;
    const auto left = agents_.launcher().agents_left();
    return heard_of() >= (left ? nodes_ : min_nodes_) || left == 0 || monotonic_now() >= deadline;
  }

  void on_event(wire::LinkServerEvent& event) {
    std::visit(Overloaded{[&](wire::Heard& heard) {
                            if (auto* hello = std::get_if<msg::Hello>(&heard.message)) {
                              checks_.try_emplace(heard.node, checklist_, agents_.link_server(), heard.node,
                                                  std::move(*hello));
                            } else if (checks_.contains(heard.node)) {
                              checks_.at(heard.node).on_message(heard.message);
                            }
                          },
                          [&](const wire::Gone& gone) {
                            if (checks_.contains(gone.node)) checks_.at(gone.node).on_lost(gone.reason);
                          },
                          [&](const wire::TurnedAway& turned_away) {
                            if (said_.insert(turned_away.reason).second)
                              say_aside("warning: " + turned_away.reason);
                          },
                          [&](const wire::AgentSeen& seen) {
                            if (!agents_.launcher().agents_left() &&
                                cluster::NarrowedOffer(seen.hello.offer, choice_).refusal())
                              agents_.link_server().set_demand(seen.agent, wire::Demand::none);
                          }},
               event);
  }

  void on_news(const launch::LaunchEvent& news) {
    if (const auto* notice = std::get_if<launch::Notice>(&news)) return say_aside(notice->line);
    const auto& ended = std::get<launch::AgentEnded>(news);
    for (auto& [node, check] : checks_) {
      if (check.report().name == ended.name) return check.on_lost(ended.last_line);
    }
    if (ended.bad_usage && nodes_ == 1) throw Error("{}", ended.last_line);
    if (ended.failed) {
      never_came_.push_back(
          {.name = ended.name,
           .diagnoses = {{"Agent", Grade::problem, "it did not start: " + ended.last_line}}});
    }
  }

  const doctor::Checklist& checklist_;
  SignalPipe& signals_;
  AgentPool agents_;
  int nodes_;
  int min_nodes_;
  Seconds wait_;
  cluster::AgentChoice choice_;
  std::map<NodeId, doctor::NodeCheck> checks_;
  std::vector<doctor::NodeReport> never_came_;
  std::set<std::string> said_;
};

ExitCode run_doctor(cli::Arguments arguments) {
  SignalPipe signals{SIGINT, SIGTERM, SIGHUP};
  const bool json = cli::parse<DoctorOptions>(arguments).json;
  RunOptions options;
  const suite::Suite suite = load_suite(arguments, options, Reach::as_asked);
  doctor::Checklist checklist = checklist_for(options.suite, suite);
  std::optional<SuiteCode> code;
  if (options.cluster.sync)
    checklist.copy = &code.emplace(options, suite, store::state_folder(options.estimates.state)).snapshot();

  Doctor doctor(options, cli::forwarded_offer_options(arguments), checklist, signals);
  if (const auto signal = doctor.check_all())
    return signal == SIGINT ? ExitCode::interrupted : ExitCode::terminated;
  const std::vector<doctor::NodeReport> reports = doctor.reports();
  fmt::print("{}", (json ? doctor::report_json : doctor::report_text)(reports, doctor.missing()));
  if (doctor.missing() > 0 || !std::ranges::all_of(reports, &doctor::NodeReport::is_complete))
    return ExitCode::incomplete;
  return std::ranges::count(reports, Grade::problem, &doctor::NodeReport::worst) > 0 ? ExitCode::tests_failed
                                                                                     : ExitCode::success;
}

}  // namespace

cli::Command doctor_command() {
  using Suite = suite::SuiteOptions;
  const cli::Rows of_suite = cli::rows(&Suite::config, &Suite::profiles, &Suite::root, &Suite::python,
                                       &Suite::preload, &Suite::cold, &Suite::env);
  return {.name = "doctor",
          .summary = "Prove that workers can use exactly their GPUs, here or on a cluster",
          .groups = cli::joined({cli::table_of<DoctorOptions>(),
                                 {{"Suite", of_suite}},
                                 cli::table_of<launch::LaunchOptions>(),
                                 cli::table_of<ClusterOptions>(),
                                 cli::table_of<cli::OfferOptions>()}),
          .examples = {"coord doctor", "coord doctor --hosts gpu1,gpu2",
                       "coord doctor --nodes 4 --launcher slurm --json"},
          .reads_environment = true,
          .run = run_doctor};
}

}  // namespace coord::commands
