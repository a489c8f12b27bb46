#include "coordinator/cli/live_run.hpp"

#include <csignal>

#include "common/tree/git.hpp"
#include "coordinator/cli/baseline_option.hpp"
#include "coordinator/report/reports.hpp"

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

void LiveRun::write_live(void (report::LiveResults::*step)()) {
  if (live_results_ && !try_to([&] { std::invoke(step, *live_results_); })) live_results_.reset();
}

bool LiveRun::try_to(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::runtime_error& error) {
    say(fmt::format("error: {}", error.what()));
    return false;
  }
}

}  // namespace coord::commands
