#include "coordinator/cli/run_command.hpp"

#include "coordinator/cli/forecast_text.hpp"
#include "coordinator/cli/live_run.hpp"
#include "coordinator/cli/run_options.hpp"

namespace coord::commands {
namespace {

ExitCode dry_run(LiveRun& live) {
  const ExitCode code = live.survey();
  const RunRecord& run = live.record();
  if (code != ExitCode::success) return code;

  schedule::Scenario scenario{.plan = run.plan, .estimates = live.planner().estimate(run, run.plan)};
  scenario.truth = scenario.estimates;
  for (const auto& [id, node] : run.nodes) {
    event::NodeJoined& joined = scenario.nodes.emplace_back(node.joined);
    for (const Step& check : live.planner().suite().setup().checks) joined.facts.checks[check.name] = true;
  }
  fmt::print("{}", forecast_text(schedule::forecast(std::move(scenario))));
  return code;
}

ExitCode start_run(cli::Arguments arguments) {
  LiveRun live(std::move(arguments));
  return live.options().stop.dry_run ? dry_run(live) : live.run();
}

struct ResumeOptions {
  std::optional<std::string> state;
  cli::Given<fs::path> out;

  cli::Table table() {
    return {{"Options",
             {{"state", "DIR", "Where history and runs are kept (default: .coord)", &state},
              {"out", "DIR", "Write here instead of the run's output folder", &out}}}};
  }
};

ExitCode resume_run(const cli::Arguments& arguments) {
  const auto options = cli::parse<ResumeOptions>(arguments);
  const auto name = arguments.operands.empty() ? std::nullopt : std::optional(arguments.operands.back());
  store::RunFolder folder = store::RunFolder::reopen(
      store::find_run(state_folder_of(options.state), name, store::Newest::unfinished));
  if (!store::is_unfinished(folder.journal()) && !store::lacks_reports(folder.path()))
    throw Error("the run {} is finished. `coord report` writes its reports again", folder.id());
  RunRecord record = store::read_run(folder.journal(), store::Ending::leave_open);

  cli::Arguments own = record.started.arguments;
  // COORD_OUT may be meant for a new run, so only the command line moves this one.
  if (options.out.is_from_command_line())
    cli::set(cli::row(&RunOptions::out), {fs::absolute(options.out.value)}, own);

  std::error_code error;
  fs::current_path(record.started.cwd, error);
  if (error)
    throw Error("cannot enter {}, where the run was started: {}", record.started.cwd, error.message());
  LiveRun live(std::move(own));
  return live.resume(std::move(folder), std::move(record));
}

}  // namespace

cli::Command run_command() {
  return {.name = "run",
          .summary = "Run a suite, here or on a cluster",
          .operands = "[PATH...]",
          .operands_help = "Folders, files or test ids (default: the whole suite)",
          .after_dashes_help = "for pytest and script jobs, and for others where {args} stands.",
          .groups = cli::table_of<RunOptions>(),
          .examples = {"coord run", "coord run --nodes 4 --retries 2", "coord run --nodes 4 --launcher slurm",
                       "coord run test_nn.py -k conv -- --tb=short"},
          .reads_environment = true,
          .run = start_run};
}

cli::Command resume_command() {
  return {.name = "resume",
          .summary = "Finish a run that was cut short, with its own options",
          .operands = "[RUN]",
          .operands_help = "A run's id or folder (default: the newest, if it is unfinished)",
          .groups = cli::table_of<ResumeOptions>(),
          .examples = {"coord resume"},
          .reads_environment = true,
          .run = resume_run};
}

}  // namespace coord::commands
