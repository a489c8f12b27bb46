#include "coordinator/cli/live_run.hpp"

#include <algorithm>
#include <csignal>

#include "common/base/digest.hpp"
#include "common/tree/git.hpp"
#include "coordinator/cli/baseline_option.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/store/journal/run_status.hpp"
#include "coordinator/suite/config/config.hpp"

namespace coord::commands {
namespace {

using event::Stop;

/// A CI job may get its files without the repository.
std::string commit_of(const fs::path& root) {
  auto commit = tree::head_commit(root);
  for (const char* name : {"GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT", "GIT_COMMIT"}) {
    if (!commit) commit = env_value(name);
  }
  return commit.value_or("");
}

}  // namespace

LiveRun::LiveRun(cli::Arguments arguments, Reach reach)
    : signals_({SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGWINCH}),
      arguments_(std::move(arguments)),
      planner_(load_suite(arguments_, options_, reach), options_.estimates),
      code_(options_, planner_.suite(), planner_.state()),
      console_(options_.terminal),
      kind_(launch::chosen_kind(options_.launch)) {
  read_settings();
  for (const auto& [name, value] : settings_.setup.passed_env) secrets_.add(name, value);
  listen();
}

void LiveRun::read_settings() {
  const int nodes = launch::node_count(options_.launch);
  settings_ = {.setup = planner_.suite().setup(),
               .paths_to_list = planner_.suite().paths_to_list(),
               .nodes = nodes,
               .min_nodes = options_.cluster.least_of(nodes),
               .wait = options_.cluster.wait,
               .run_timeout = options_.stop.run_timeout,
               .repeat = options_.stop.repeat,
               .max_failures = options_.stop.failure_limit(),
               .launched = kind_ != launch::Kind::none};
  settings_.choice = agent_choice(options_);
  settings_.needs_all_at_once = options_.cluster.min_nodes.is_set();
  settings_.setup.keep_all_output = console_.wants_all_output();
  settings_.setup.live_output = console_.wants_live_output();
}

void LiveRun::take_snapshot() {
  if (!options_.cluster.sync) return;
  const tree::Snapshot& snapshot = code_.snapshot();
  settings_.copy = {snapshot.folder(), snapshot.contents()};
  if (snapshot.withheld().empty()) return;
  say(fmt::format("sync: not sending {}, which may hold secrets. --sync-also sends such a file",
                  head_and_tail(join(snapshot.withheld(), ", "), 400)));
}

void LiveRun::listen() {
  agents_.emplace(options_, [this](const std::string& line) { say(line); });
  if (launch::is_local(kind_)) return;
  // A resumed run must be where its agents look for it, even if the system chose the port.
  cli::set(cli::row(&LinkOptions::listen), {agents_->listener().first_address().text()}, arguments_);
}

fs::path LiveRun::open_output(report::Opening opening) {
  if (!claim_) claim_.emplace(folder_->path());
  fs::path out = folder_->open_output(options_.out);
  files_.emplace(out, opening);
  claim_->assign_to(folder_->id());
  return out;
}

std::optional<Baseline> LiveRun::chosen_baseline() const {
  if (!options_.report.baseline.is_set()) return std::nullopt;
  Baseline baseline =
      read_baseline(options_.report.baseline, planner_.state(), planner_.suite().root(), arguments_);
  require_same_suite(baseline, planner_.suite().expected_files());
  return baseline;
}

ExitCode LiveRun::run() {
  // First of all: it may lie in the output folder, or be `.coord/latest`.
  std::optional<Baseline> baseline = chosen_baseline();
  if (options_.out) claim_.emplace(*options_.out);
  take_snapshot();
  folder_ = store::RunFolder::create(planner_.state());
  const fs::path out = open_output(report::Opening::new_run);
  journal_.emplace(folder_->journal());
  event::RunStarted started{folder_->id(), unix_now() - now(), COORD_VERSION,  fs::current_path(),
                            out,           arguments_,         settings_.setup};
  started.setup.passed_env.clear();
  started.commit = commit_of(planner_.suite().root());
  emit(std::move(started));
  if (baseline) emit(event::BaselineRead{std::move(*baseline)});
  journal_->flush();
  return record_and_report();
}

ExitCode LiveRun::resume(store::RunFolder folder, RunRecord record) {
  run_ = std::move(record);
  origin_ = monotonic_now() - run_.latest;
  folder_ = std::move(folder);
  if (options_.out) claim_.emplace(*options_.out);
  // Only an --out that was just typed may be taken from another run.
  const bool moved = options_.out != cli::parse<RunOptions>(run_.started.arguments).out;
  if (!moved) report::require_owner(options_.out.value_or(folder_->path()), folder_->id());
  const bool has_tests_left = store::is_unfinished(folder_->journal());
  if (has_tests_left) {
    code_.restore(folder_->path(), run_);
    take_snapshot();
  }

  const fs::path out =
      open_output(moved && report::owner_of(*options_.out) != folder_->id() ? report::Opening::new_run
                                                                            : report::Opening::resumed_run);
  journal_.emplace(folder_->journal());
  if (out != run_.started.out) {
    run_.started.out = out;
    run_.started.arguments = arguments_;
    journal_->append(run_.started);
    journal_->flush();
  }
  if (!has_tests_left) {
    run_ = store::read_run(folder_->journal());
    try_to([&] { live_results_.emplace(run_); });
    const terminal::Reports reports = write_reports();
    write_live(&report::LiveResults::finish);
    console_.summary(run_, reports);
    return run_.exit_code();
  }
  emit(event::RunResumed{now()});
  return record_and_report();
}

ExitCode LiveRun::survey() {
  settings_.plan_only = true;
  settings_.setup.prepare.clear();
  settings_.setup.checks.clear();
  take_snapshot();
  run_loop();
  agents_->see_off(origin_);
  if (run_.ended->stop == Stop::finished)
    return run_.jobs.empty() && !run_.plan.shard ? ExitCode::nothing_selected : ExitCode::success;
  fmt::print(stderr, "coord: {}\n", printable(run_.ended->reason));
  return run_.exit_code();
}

ExitCode LiveRun::record_and_report() {
  folder_->expect_reports();
  try_to([&] { live_results_.emplace(run_); });
  run_loop();
  if (run_.ended->stop == Stop::misconfigured) {
    write_live(&report::LiveResults::finish);
    store::note_reported(folder_->path());
    agents_->see_off(origin_);
    throw Error("{}", run_.ended->reason);
  }
  if (journal_ && run_.ended->stop == Stop::finished && run_.counts.not_run == 0)
    SuiteCode::forget(folder_->path());
  const terminal::Reports reports = write_reports();
  if (settings_.setup.coverage) try_to([&] { say("coverage: " + files_->combine_coverage(run_).string()); });
  write_live(&report::LiveResults::finish);
  try_to([&] { planner_.history().record(run_); });
  console_.summary(run_, reports);
  try_to([&] {
    agents_->see_off(origin_);
    store::prune_runs(planner_.state());
  });
  return run_.exit_code();
}

/// A failure goes into the record, from which both the summary and the exit status are made.
terminal::Reports LiveRun::write_reports() {
  const auto mark_incomplete = [this](const std::string& reason) {
    event::RunEnded& ended = *run_.ended;
    if (ended.stop == Stop::finished || ended.stop == Stop::failure_limit) ended.stop = Stop::incomplete;
    ended.reason += (ended.reason.empty() ? "" : "; ") + reason;
  };
  if (!journal_ && run_.ended->stop != Stop::incomplete) mark_incomplete("its journal could not be written");
  if (try_to([&] { report::write_reports(run_); })) {
    store::note_reported(folder_->path());
    return terminal::Reports::written;
  }
  mark_incomplete(
      "not all reports could be written. Mend that and run `coord resume`, or give it another --out");
  return terminal::Reports::missing;
}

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

void LiveRun::write_live(void (report::LiveResults::*step)()) {
  if (live_results_ && !try_to([&] { std::invoke(step, *live_results_); })) live_results_.reset();
}

/// Agents with a checkout of their own watch that, and leave the run when it changes.
void LiveRun::judge_edits(event::RunEnded& ended) {
  if (!folder_ || !agents_use_this_folder() || settings_.copy) return;
  const auto file = code_.note_edits(folder_->path());
  if (!file || ended.stop != Stop::finished) return;
  ended.stop = Stop::incomplete;
  ended.reason = *file +
                 " changed during the run, so its results may come from two versions of the code. "
                 "Run it again; --sync runs on a copy. If tests write that file, add it to .gitignore";
}

void LiveRun::recall_pasts() {
  if (settings_.plan_only) return;
  try_to([&] {
    for (event::PastRecalled& recalled : planner_.history().recall(run_)) emit(std::move(recalled));
  });
}

void LiveRun::journal(const Event& event) {
  if (!journal_) return;
  const auto* joined = std::get_if<event::NodeJoined>(&event);
  if (joined == nullptr) return journal_->append(event);
  event::NodeJoined stored = *joined;
  stored.facts = storable(std::move(stored.facts), planner_.suite().config().env_patterns);
  journal_->append(stored);
}

void LiveRun::learn_secrets(const Facts& facts) {
  for (const std::string& name : planner_.suite().config().variables_used) {
    if (facts.env.contains(name)) secrets_.add(name, facts.env.at(name));
  }
  secrets_.add_inherited(facts);
}

void LiveRun::emit(Event event) {
  if (auto* joined = std::get_if<event::NodeJoined>(&event)) {
    learn_secrets(joined->facts);
    if (const auto grant = agents_->launcher().grant_of(joined->offer.name))
      joined->held_since = std::min(grant->since - origin_, joined->at);
  }
  if (const auto* ended = std::get_if<event::AttemptEnded>(&event)) {
    for (const std::string& source : secrets_.held_sources(ended->attempt))
      write_output({ended->attempt, secrets_.end_output(ended->attempt, source), source});
  }
  if (auto* ended = std::get_if<event::RunEnded>(&event)) {
    judge_edits(*ended);
    recall_pasts();
  }
  hide_secrets(secrets_, event);
  journal(event);
  if (live_results_) live_results_->note(event);
  if (!settings_.plan_only) console_.show(run_, event);
  if (const std::string line = baseline_watch_.on_event(run_, event); !line.empty()) say(line);
  if (const auto* warning = settings_.plan_only ? std::get_if<event::Warning>(&event) : nullptr) {
    fmt::print(stderr, "warning: {}\n", printable(warning->text));
  }
  run_.apply(std::move(event));
}

void LiveRun::store(const msg::Output& output) {
  write_output(
      {output.attempt, secrets_.hide_in_output(output.attempt, output.bytes, output.source), output.source});
}

void LiveRun::write_output(const msg::Output& output) {
  if (output.bytes.empty()) return;
  console_.show_output(run_, output.attempt, output.bytes);
  files_failed_ = files_failed_ || !try_to([&] { files_->append(run_, output); });
}

void LiveRun::store(const msg::FilePiece& piece) {
  try_to([&] { files_->store(run_, piece); });
}

void LiveRun::say(const std::string& line) { console_.say(line); }

bool LiveRun::try_to(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::runtime_error& error) {
    say(fmt::format("error: {}", error.what()));
    return false;
  }
}

Plan LiveRun::plan(const Strings& listed_files) {
  listed_files_ = listed_files;
  suite::Planning planning = planner_.plan(run_, listed_files);
  for (std::string& warning : planning.warnings) emit(event::Warning{.text = std::move(warning)});
  if (folder_) try_to([&] { code_.save(folder_->path(), planning.plan); });
  return std::move(planning.plan);
}

schedule::Tenure LiveRun::tenure_of(const std::string& node) {
  const auto grant = agents_->launcher().grant_of(node);
  return {grant ? grant->until - monotonic_now() : never, agents_->launcher().is_elastic()};
}

void LiveRun::give_back(const std::string& node) {
  say(fmt::format("Gave back {}, which the remaining work cannot use.", node));
  agents_->launcher().on_given_back(node);
}

std::optional<Fingerprint> LiveRun::fingerprint() {
  if (agents_use_this_folder() || settings_.copy) return std::nullopt;
  return code_.fingerprint();
}

msg::Verify LiveRun::files_to_verify(const Plan& plan) {
  return agents_use_this_folder() ? msg::Verify{} : msg::Verify{.files = code_.other_job_files(plan)};
}

}  // namespace coord::commands
