#include "coordinator/cli/plan_command.hpp"

#include <algorithm>

#include "common/model/limits.hpp"
#include "coordinator/cli/forecast_text.hpp"
#include "coordinator/cli/live_run.hpp"
#include "coordinator/cli/run_options.hpp"

namespace coord::commands {
namespace {

struct ListOptions {
  std::optional<std::string> explain;

  cli::Table table() {
    return {{"Listing",
             {{"explain", "FILE", "Say why this file is left out, or which rule set each of its values",
               &explain}}}};
  }
};

struct ModelOptions {
  int nodes = 1;
  int gpus_per_node = 8;
  int slots = 1;
  std::optional<std::string> actual;
  std::optional<Seconds> startup;
  bool json = false;

  cli::Table table() {
    return {
        {"Model",
         {{"nodes", "N", "Machines (default: 1)", cli::Member(&nodes, 1, 10'000)},
          {"gpus-per-node", "N", "GPUs in each (default: 8)",
           cli::Member(&gpus_per_node, 0, limits::slots_per_agent)},
          {"slots", "N", "CPU slots in each (default: 1)", cli::Member(&slots, 1), 'j'},
          {"actual", "FILE", "Take the files and their true times from here; no suite is needed", &actual},
          {"startup", "TIME", "What each process start costs (default: what history says)", &startup},
          {"json", "", "Print JSON", &json}}}};
  }
};

ExitCode list_jobs(cli::Arguments arguments) {
  const auto to_explain = cli::parse<ListOptions>(arguments).explain;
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

std::optional<store::Timings> timings_in(const std::optional<std::string>& file,
                                         const EstimateOptions& options) {
  if (!file) return std::nullopt;
  store::Timings timings = store::read_timings(*file, options.history_table);
  for (const std::string& warning : timings.warnings) fmt::print(stderr, "warning: {}\n", printable(warning));
  return timings;
}

/// The files and their true times come from `--actual`, and the scheduler knows `--history` alone.
schedule::Scenario replay(const ModelOptions& model, const EstimateOptions& options) {
  const store::Timings actual = *timings_in(model.actual, options);
  const auto history = timings_in(options.history, options);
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

/// A file that history does not know starts as fast as the median of those that it does.
void assume_usual_startups(const Plan& plan, std::vector<Estimate>& truth) {
  std::vector<Seconds> known;
  for (const Estimate& job : truth) {
    if (job.startup > Seconds(0)) known.push_back(job.startup);
  }
  if (known.empty()) return;
  std::ranges::sort(known);
  for (std::size_t job = 0; job < truth.size(); ++job) {
    if (truth[job].startup == Seconds(0) && plan.jobs[job].launch.collects())
      truth[job].startup = known[known.size() / 2];
  }
}

std::vector<event::NodeJoined> modelled_nodes(const ModelOptions& model) {
  Offer offer{.cpu_slots = std::min(model.slots, limits::slots_per_agent)};
  for (int index = 0; index < model.gpus_per_node; ++index)
    offer.devices.push_back({.index = index, .arch = "GPU"});

  std::vector<event::NodeJoined> joined;
  for (NodeId node = 0; std::cmp_less(node, model.nodes); ++node) {
    offer.name = fmt::format("node-{}", node + 1);
    joined.push_back({.node = node, .offer = offer});
  }
  return joined;
}

ExitCode plan_run(const cli::Arguments& arguments) {
  const auto model = cli::parse<ModelOptions>(arguments);
  schedule::Scenario scenario;
  if (model.actual) {
    scenario = replay(model, cli::parse<EstimateOptions>(arguments));
  } else {
    LiveRun live(arguments, Reach::this_machine);
    if (const ExitCode code = live.survey(); code != ExitCode::success) return code;
    scenario.plan = live.record().plan;
    scenario.truth = scenario.estimates = live.planner().estimate(live.record(), scenario.plan);
    for (Job& job : scenario.plan.jobs) job.needs.when = {};  // The modelled machines suit every job.
  }
  assume_usual_startups(scenario.plan, scenario.truth);
  for (Estimate& truth : scenario.truth) truth.startup = model.startup.value_or(truth.startup);
  scenario.nodes = modelled_nodes(model);

  const schedule::Forecast forecast = schedule::forecast(std::move(scenario));
  if (model.json) {
    fmt::print("{}", forecast_json(forecast));
  } else {
    fmt::print(
        "{}Model: a file without times per test is made of equal tests of at most {:.0f}s, and every process "
        "start costs {}.\n",
        forecast_text(forecast), schedule::modelled_test_time.count(),
        model.startup ? format_duration(*model.startup) : "what history says");
  }
  return ExitCode::success;
}

template <class Own, class... More>
cli::Table with_suite_options() {
  return cli::joined({cli::table_of<Own>(), cli::table_of<EstimateOptions>(),
                      cli::table_of<suite::SuiteOptions>(), cli::table_of<More>()...});
}

}  // namespace

cli::Command list_command() {
  return {.name = "list",
          .summary = "List the jobs that `coord run` would run, and what they need",
          .operands = "[PATH...]",
          .operands_help = "Folders, files or test ids (default: the whole suite)",
          .after_dashes_help = "for pytest.",
          .groups = with_suite_options<ListOptions, cli::OfferOptions>(),
          .examples = {"coord list -i @core", "coord list --explain distributed/test_c10d.py"},
          .reads_environment = true,
          .run = list_jobs};
}

cli::Command plan_command() {
  return {
      .name = "plan",
      .summary = "Forecast how long a run takes on so many machines",
      .operands = "[PATH...]",
      .operands_help = "Folders or files (default: the whole suite)",
      .groups = with_suite_options<ModelOptions>(),
      .examples = {"coord plan --nodes 4 --gpus-per-node 8",
                   "coord plan --nodes 4 --history last-week.json --actual today.json --startup 10s --json"},
      .reads_environment = true,
      .run = plan_run};
}

}  // namespace coord::commands
