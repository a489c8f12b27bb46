#include "coordinator/doctor/node_check.hpp"

#include <algorithm>

#include "common/base/error.hpp"

namespace coord::doctor {
namespace {

std::string describe_python(const Facts& facts) {
  if (facts.python.empty()) return "none";
  std::string text = facts.python;
  for (const char* name : {"pytest", "torch", "jax", "tensorflow", "triton", "cupy", "ray", "vllm"}) {
    if (facts.packages.contains(name)) text += fmt::format(", {} {}", name, facts.packages.at(name));
  }
  return text;
}

std::string what_is_shared(const Launch& launch) {
  Strings parts = launch.preload;
  if (launch.runner == Runner::pytest)
    parts.emplace_back("pytest, its plugins and any outermost conftest.py");
  return join(parts, ", ");
}

}  // namespace

void add_import_trials(const Plan& plan, Checklist& checklist) {
  constexpr std::size_t most = 3;
  std::vector<Launch>& trials = checklist.import_trials;
  checklist.scope = plan.scope;
  for (const Job& job : plan.jobs) {
    Launch launch = job.launch;
    const bool shares =
        launch.runner == Runner::pytest || (launch.runner == Runner::script && !launch.preload.empty());
    const auto starts_alike = [&](const Launch& other) {
      return other.runner == launch.runner && other.python == launch.python &&
             other.preload == launch.preload;
    };
    if (!shares || launch.cold || !launch.collects() || std::ranges::any_of(trials, starts_alike)) continue;
    launch.setup.clear();
    launch.artifacts.clear();
    if (launch.runner == Runner::script) launch.file = "/dev/null";  // A real one would run.
    if (trials.size() < most) trials.push_back(std::move(launch));
  }
}

NodeCheck::NodeCheck(const Checklist& checklist, wire::LinkServer& link_server, NodeId node, msg::Hello hello)
    : checklist_(checklist),
      link_server_(link_server),
      node_(node),
      hello_(std::move(hello)),
      report_{.name = hello_.offer.name, .devices = hello_.offer.devices} {
  for (const auto& [name, value] : checklist.setup.passed_env) secrets_.add(name, value);
  if (checklist.copy != nullptr) {
    link_server_.send(node_, checklist.copy->contents());
  } else {
    begin();
  }
}

void NodeCheck::on_message(const msg::ToCoordinator& message) {
  if (is_over_) return;
  std::visit(Overloaded{
                 [&](const msg::Want& want) {
                   if (checklist_.copy != nullptr)
                     sender_.emplace(checklist_.copy->folder(), checklist_.copy->contents(), want);
                 },
                 [&](const msg::Ready& ready) { on_ready(ready.facts); },
                 [&](const msg::Unfit& unfit) { on_unfit(unfit); },
                 [&](const msg::Examined& examined) { on_examined(examined); },
                 [&](const msg::Leaving& leaving) { on_lost(leaving.reason); },
                 [&](const msg::Collected& collected) {
                   trial_.has_collected = true;
                   link_server_.send(node_, msg::Select{collected.attempt});
                 },
                 [&](const msg::Reported& reported) {
                   if (is_red(reported.result.outcome) && !trial_.has_collected)
                     trial_.error = reported.result.message;
                 },
                 [&](const msg::Refused& refused) { trial_.error = refused.reason; },
                 [&](const msg::Warning& warning) {
                   if (lease_ && !warning.is_caveat) trial_.warnings.push_back(warning.text);
                 },
                 [&](const msg::Finished& finished) { on_trial_ended(finished.ending); },
                 [](const auto&) {},
             },
             message);
}

void NodeCheck::on_lost(const std::string& reason) {
  if (is_over_) return;
  add({"Agent", Grade::problem, "it was lost: " + reason, "See the agent's own output."});
  end();
}

void NodeCheck::advance() {
  constexpr std::size_t backlog_bytes = std::size_t{4} << 20U;
  while (!is_over_ && sender_ && link_server_.backlog(node_) < backlog_bytes) {
    if (auto blob = sender_->next()) {
      link_server_.send(node_, std::move(*blob));
    } else {
      sender_.reset();
      begin();
    }
  }
}

void NodeCheck::begin() { link_server_.send(node_, msg::Begin{report_.name, checklist_.setup}); }

void NodeCheck::on_ready(const Facts& facts) {
  for (const auto& [name, value] : facts.env) secrets_.add(name, value);
  const bool needs_pytest = std::ranges::count(checklist_.import_trials, Runner::pytest, &Launch::runner) > 0;
  const bool lacks_something = facts.python.empty() || (needs_pytest && !facts.packages.contains("pytest"));
  can_run_python_ = !lacks_something;
  if (lacks_something && !checklist_.import_trials.empty()) {
    of_suite_.push_back({"Python", checklist_.skips_steps ? Grade::unchecked : Grade::problem,
                         facts.python.empty() ? "it cannot be started" : facts.python + ", without pytest",
                         "Install what is missing, or name another Python with --python."});
  } else {
    of_suite_.push_back({"Python", Grade::ok, describe_python(facts)});
  }
  is_examining_ = true;
  link_server_.send(node_, msg::Examine{checklist_.has_suite});
}

void NodeCheck::on_unfit(const msg::Unfit& unfit) {
  if (unfit.blame == msg::Blame::isolation) return;  // The GPU's own row says it.
  if (unfit.blame == msg::Blame::machine || is_examining_) {
    add({"Agent", Grade::problem, without_secrets(unfit.reason)});
    report_.is_complete = true;
    return end();
  }
  // The GPUs can be checked all the same.
  if (checklist_.has_suite) of_suite_.push_back({"Suite", Grade::problem, without_secrets(unfit.reason)});
  is_examining_ = true;
  link_server_.send(node_, msg::Examine{checklist_.has_suite});
}

void NodeCheck::on_examined(const msg::Examined& examined) {
  report_.diagnoses = examined.diagnoses;
  const bool is_same = hello_.version == COORD_VERSION;
  add({"Versions", is_same ? Grade::ok : Grade::warning,
       fmt::format("coord-agent {}; {}", hello_.version, examined.system),
       is_same ? "" : "Install coord " COORD_VERSION " there too."});
  for (Diagnosis& diagnosis : of_suite_) add(std::move(diagnosis));

  const Offer& offer = hello_.offer;
  if (checklist_.import_trials.empty()) {
    add({"Imports", Grade::ok,
         checklist_.has_suite ? "the suite shares none" : "there is no suite in this folder"});
  } else if (!can_run_python_ || (!offer.devices.empty() && !examined.free_gpu)) {
    add({"Imports", Grade::unchecked, can_run_python_ ? "no GPU can take a job" : "no Python job can start"});
  } else if (const auto gpu = examined.free_gpu) {
    lease_ = {*gpu * offer.slots_per_gpu, {*gpu}, offer.slots_per_gpu};
  } else {
    lease_.emplace();
  }
  start_trial();
}

void NodeCheck::start_trial() {
  if (!lease_ || trials_ended_ >= checklist_.import_trials.size()) {
    report_.is_complete = true;
    return end();
  }
  trial_ = {};
  link_server_.send(node_, msg::Assign{.attempt = trials_ended_,
                                       .launch = checklist_.import_trials[trials_ended_],
                                       .lease = *lease_,
                                       .scope = msg::Scope::ask,
                                       .partial = true,
                                       .run_scope = checklist_.scope});
}

void NodeCheck::on_trial_ended(msg::Ending ending) {
  if (!lease_) return;
  const Launch& launch = checklist_.import_trials.at(trials_ended_++);
  for (const std::string& warning : trial_.warnings)
    add({"Imports", Grade::warning, without_secrets(warning),
         "The verdicts stay true, but jobs may start slowly."});
  if (!trial_.error.empty()) {
    add({"Imports", checklist_.skips_steps ? Grade::unchecked : Grade::problem,
         fmt::format("{}: {}", launch.file, without_secrets(trial_.error)),
         checklist_.skips_steps ? "That may be for want of [[prepare]], which `coord doctor` does not run."
                                : "Mend that, or the file fails in a run too."});
  } else if (ending == msg::Ending::interrupted) {
    add({"Imports", Grade::unchecked, "the agent handed the job back"});
  } else if (trial_.warnings.empty()) {
    add({"Imports", Grade::ok, "jobs can share " + what_is_shared(launch)});
  }
  start_trial();
}

void NodeCheck::add(Diagnosis diagnosis) { report_.diagnoses.push_back(std::move(diagnosis)); }

void NodeCheck::end() {
  is_over_ = true;
  link_server_.send(node_, msg::End{});
  link_server_.dismiss(node_);
}

std::string NodeCheck::without_secrets(std::string_view text) {
  const std::string start = secrets_.hide_in_output(0, text);
  return head_and_tail(start + secrets_.end_output(0), 1000);
}

}  // namespace coord::doctor
