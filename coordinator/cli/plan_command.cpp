#include "coordinator/cli/plan_command.hpp"

#include <algorithm>

#include "common/cli/agent_options.hpp"
#include "common/model/limits.hpp"
#include "coordinator/cli/forecast_text.hpp"
#include "coordinator/cli/live_run.hpp"
#include "coordinator/cli/run_options.hpp"

namespace coord::commands {
namespace {

ExitCode list_jobs(cli::Arguments arguments) {
  const auto to_explain = arguments.text("explain");
  LiveRun live(std::move(arguments), Reach::this_machine);
  const ExitCode code = live.survey();
  const RunRecord& run = live.record();
  if (!run.planned) return code;
  if (to_explain) {
    fmt::print("{}", printable(live.planner().suite().explain(
                         *to_explain, live.planner().inputs(run, live.listed_files()))));
    return ExitCode::success;
  }
  for (const Job& job : run.plan.jobs) {
    const std::string needs = suite::describe_needs(job);
    fmt::print("{}\n", printable(needs.empty() ? job.label() : fmt::format("{}  ({})", job.label(), needs)));
  }
  return code;
}

std::optional<store::Timings> timings_named_by(const cli::Arguments& arguments, const std::string& option) {
  const auto file = arguments.text(option);
  if (!file) return std::nullopt;
  store::Timings timings = store::read_timings(*file, arguments.text("history-table"));
  for (const std::string& warning : timings.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
  return timings;
}

/// The files and their true times come from `--actual`, and the scheduler knows `--history` alone.
schedule::Scenario replay(const cli::Arguments& arguments) {
  const store::Timings actual = *timings_named_by(arguments, "actual");
  const auto history = timings_named_by(arguments, "history");
  schedule::Scenario scenario;
  for (const store::FileTiming& file : actual.files) {
    scenario.plan.jobs.push_back(
        {.variant = file.key.variant, .part = file.key.part, .launch = {.file = file.key.file}});
    Estimate& truth = scenario.truth.emplace_back(Estimate{.work = file.seconds, .startup = file.startup});
    for (const store::TestTiming& test : file.tests) truth.tests[test.id] = test.seconds;
  }
  scenario.estimates = store::estimates(scenario.plan, "", history ? &*history : nullptr);
  return scenario;
}

std::vector<event::NodeJoined> modelled_nodes(const cli::Arguments& arguments) {
  const int gpus = arguments.number("gpus-per-node").value_or(8);
  const int nodes = arguments.number("nodes", 1).value_or(1);
  if (gpus > limits::slots_per_agent)
    arguments.refuse("gpus-per-node", fmt::format("at most {}", limits::slots_per_agent));
  if (nodes > 10'000) arguments.refuse("nodes", "at most 10000");
  Offer offer{.cpu_slots = std::min(arguments.number("slots", 1).value_or(1), limits::slots_per_agent)};
  for (int index = 0; index < gpus; ++index) offer.devices.push_back({.index = index, .arch = "GPU"});

  std::vector<event::NodeJoined> joined;
  for (NodeId node = 0; std::cmp_less(node, nodes); ++node) {
    offer.name = fmt::format("node-{}", node + 1);
    joined.push_back({.node = node, .offer = offer});
  }
  return joined;
}

ExitCode plan_run(const cli::Arguments& arguments) {
  const auto startup = arguments.duration("startup");
  schedule::Scenario scenario;
  if (arguments.has("actual")) {
    scenario = replay(arguments);
  } else {
    LiveRun live(arguments, Reach::this_machine);
    if (const ExitCode code = live.survey(); code != ExitCode::success) return code;
    scenario.plan = live.record().plan;
    scenario.truth = scenario.estimates = live.planner().estimate(live.record(), scenario.plan);
    for (Job& job : scenario.plan.jobs) job.needs.when = {};  // The modelled machines suit every job.
  }
  for (Estimate& truth : scenario.truth) truth.startup = startup.value_or(truth.startup);
  scenario.nodes = modelled_nodes(arguments);

  const schedule::Forecast forecast = schedule::forecast(std::move(scenario));
  if (arguments.flag("json")) {
    fmt::print("{}", forecast_json(forecast));
  } else {
    fmt::print(
        "{}Model: a file without times per test is made of equal tests of at most {:.0f}s, and every process "
        "start costs {}.\n",
        forecast_text(forecast), schedule::modelled_test_time.count(),
        startup ? format_duration(*startup) : "what history says");
  }
  return ExitCode::success;
}

std::vector<cli::OptionGroup> suite_options_with(cli::OptionGroup own) {
  std::vector<cli::OptionGroup> groups{std::move(own), {"History", estimate_options()}};
  for (cli::OptionGroup& group : suite::options()) groups.push_back(std::move(group));
  return groups;
}

}  // namespace

cli::Command list_command() {
  cli::Command command{
      .name = "list",
      .summary = "List the jobs that `coord run` would run, and what they need",
      .operands = "[PATH...]",
      .operands_help = "Folders, files or test ids (default: the whole suite)",
      .after_dashes_help = "for pytest.",
      .groups = suite_options_with(
          {"Listing",
           {{"explain", "FILE", "Say why this file is left out, or which rule set each of its values"}}}),
      .examples = {"coord list -i @core", "coord list --explain distributed/test_c10d.py"},
      .reads_environment = true,
      .run = list_jobs};
  command.groups.push_back(cli::offer_options());
  return command;
}

cli::Command plan_command() {
  return {
      .name = "plan",
      .summary = "Forecast how long a run takes on so many machines",
      .operands = "[PATH...]",
      .operands_help = "Folders or files (default: the whole suite)",
      .groups = suite_options_with(
          {"Model",
           {{"nodes", "N", "Machines (default: 1)"},
            {"gpus-per-node", "N", "GPUs in each (default: 8)"},
            {"slots", "N", "CPU slots in each (default: 1)", 'j'},
            {"actual", "FILE", "Take the files and their true times from here; no suite is needed"},
            {"startup", "TIME", "What each process start costs (default: what history says)"},
            {"json", "", "Print JSON"}}}),
      .examples = {"coord plan --nodes 4 --gpus-per-node 8",
                   "coord plan --nodes 4 --history last-week.json --actual today.json --startup 10s --json"},
      .reads_environment = true,
      .run = plan_run};
}

}  // namespace coord::commands
