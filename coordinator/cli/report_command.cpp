#include "coordinator/cli/report_command.hpp"

#include "coordinator/cli/baseline_option.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/report/folder/output_claim.hpp"
#include "coordinator/report/reports.hpp"
#include "coordinator/store/history/history.hpp"
#include "coordinator/store/journal/journal.hpp"
#include "coordinator/store/journal/run_folder.hpp"
#include "coordinator/terminal/ci.hpp"
#include "coordinator/terminal/summary.hpp"

namespace coord::commands {
namespace {

/// A run asks the history only when it ends.
void recall_pasts(RunRecord& run, const fs::path& state) try {
  for (event::PastRecalled& recalled : store::History(state).recall(run)) run.apply(std::move(recalled));
} catch (const std::runtime_error& error) {
  fmt::print(stderr, "warning: {}\n", printable(error.what()));
}

/// Ends the record alone, so that the run can still go on or be resumed.
void end_for_now(RunRecord& run, const fs::path& folder) {
  const bool live = store::is_live(folder);
  run.apply(
      event::RunEnded{.at = run.latest,
                      .stop = event::Stop::incomplete,
                      .reason = live ? "the run is still going" : "the coordinator stopped before the end"});
  fmt::print("Run {} is {}; the tests that it has not reached are not-run errors.\n", run.started.id,
             live ? "still going" : "unfinished (coord resume continues it)");
}

struct ReportCommandOptions {
  std::optional<std::string> state;
  std::optional<fs::path> out;
  cli::Given<bool> junit_locations;
  cli::Given<std::string> baseline;

  cli::Table table() {
    return {
        {"Options",
         {{"state", "DIR", "Where runs are kept (default: .coord)", &state},
          {"out", "DIR", "Write here instead of the run's output folder", &out},
          {"junit-locations", "", "Add each case's file and line to junit.xml", &junit_locations},
          {"baseline", "RUN|FILE", "Tell new failures from those of this run or JUnit file", &baseline}}}};
  }
};

/// Returns what there is to say of the comparison.
std::string compare(RunRecord& run, const cli::RawValue& option, const fs::path& state) {
  const fs::path root = fs::path(run.started.setup.base) / run.started.setup.root;
  run.apply(event::BaselineRead{read_baseline(option, state, root, run.started.arguments)});
  const analysis::Findings findings = analysis::findings_of(run);
  if (!findings.baseline_error.empty()) throw Error("{}", findings.baseline_error);
  const terminal::Settings settings = terminal::settings_from({}, own_environment(), terminal::Target::file);
  return terminal::without_commands(settings.ci, terminal::failures_text(run, findings, settings));
}

void write_again(RunRecord& run, const fs::path& folder, const ReportCommandOptions& options) {
  if (!run.ended) {
    recall_pasts(run, state_folder_of(options.state));
    end_for_now(run, folder);
  }
  const std::string comparison =
      options.baseline.is_set() ? compare(run, options.baseline, state_folder_of(options.state)) : "";

  if (options.out) {
    run.started.out = fs::absolute(*options.out);
  } else if (fs::path(run.started.out).filename() == run.started.id) {
    // The state folder may have moved since, as when it comes from a CI job.
    run.started.out = folder;
  }
  if (options.junit_locations.is_set())
    cli::set(cli::row(&report::ReportOptions::junit_locations), options.junit_locations.texts,
             run.started.arguments);
  if (!options.out) report::require_owner(run.started.out, run.started.id);
  std::optional<report::OutputClaim> claim;
  // A run that is still going holds its own folder.
  if (!store::is_live(folder) || report::owner_of(run.started.out) != run.started.id)
    claim.emplace(run.started.out).assign_to(run.started.id);
  report::write_reports(run);
  if (!store::is_live(folder)) store::note_reported(folder);
  fmt::print("{}", comparison);
}

ExitCode run_report(const cli::Arguments& arguments) {
  const auto options = cli::parse<ReportCommandOptions>(arguments);
  const auto name = arguments.operands.empty() ? std::nullopt : std::optional(arguments.operands.front());
  const fs::path folder = store::find_run(state_folder_of(options.state), name);
  const fs::path journal = store::journal_in(folder);
  const bool was_live = store::is_live(folder);
  RunRecord run = store::read_run(journal);
  const bool had_ended = run.ended.has_value();
  write_again(run, folder, options);
  // If the run has ended meanwhile, those may have replaced its final reports.
  if (was_live && !had_ended && !options.out) {
    if (RunRecord later = store::read_run(journal); later.ended) write_again(later, folder, options);
  }
  for (const char* file : report::report_names) {
    fmt::print("{}\n", printable((fs::path(run.started.out) / file).string()));
  }
  return ExitCode::success;
}

}  // namespace

cli::Command report_command() {
  return {.name = "report",
          .summary = "Write a run's reports again from its journal, also for an unfinished run",
          .operands = "[RUN]",
          .operands_help = "A run's id or folder (default: the newest run)",
          .groups = cli::table_of<ReportCommandOptions>(),
          .examples = {"coord report", "coord report --baseline main/junit.xml",
                       "coord report --junit-locations --out reports"},
          .run = run_report};
}

}  // namespace coord::commands
