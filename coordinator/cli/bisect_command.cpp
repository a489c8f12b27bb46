#include "coordinator/cli/bisect_command.hpp"

#include <algorithm>

#include "coordinator/bisect/finding_text.hpp"
#include "coordinator/cli/bisect_trials.hpp"
#include "coordinator/record/repro_options.hpp"
#include "coordinator/store/journal/run_folder.hpp"

namespace coord::commands {
namespace {

struct BisectOptions {
  std::optional<std::string> run;
  RunLocation location;

  cli::Table table() {
    const cli::Rows own{
        {"run", "RUN", "A run's id or folder (default: the newest in which it failed)", &run}};
    return cli::joined({{{"Options", own}}, location.table()});
  }
};

void refuse_what_has_no_earlier_tests(const repro::Target& target) {
  if (target.whole_file()) throw Error("{} is a whole file; bisect takes the id of one test", target.id);
  if (!target.job.launch.collects())
    throw Error("{} can only run whole, so its tests cannot be tried apart", target.job.label());
  if (target.job.needs.nodes > 1)
    throw Error("{} runs on several nodes, and bisect tries a test on one", target.job.label());
}

/// That of the test's run, with what a journal does not keep.
RunSetup setup_for(const repro::Target& target, const suite::Suite& suite) {
  const RunSetup here = suite.setup();
  RunSetup setup = target.setup;
  if (std::error_code ignored; !fs::is_directory(setup.base, ignored)) setup.base = here.base;
  setup.passed_env = here.passed_env;
  setup.coverage = setup.keep_all_output = setup.live_output = false;
  return setup;
}

ExitCode bisect_test(cli::Arguments arguments) {
  if (arguments.operands.size() != 1) throw Error("bisect takes one id; quote it if it holds spaces");
  const std::string label = std::exchange(arguments.operands, {}).front();
  const auto own = cli::parse<BisectOptions>(arguments);
  Strings location = repro_options(arguments);
  const cli::Arguments typed = arguments;
  RunOptions options;
  const suite::Suite suite = load_suite(arguments, options, Reach::as_asked);
  const auto suite_here = [&] {
    cli::Arguments copy = typed;
    RunOptions unused;
    return load_suite(copy, unused, Reach::this_machine);
  };
  repro::Target target = repro::find_target(
      {store::state_folder(options.estimates.state), own.run, own.location.profiles, suite_here, true},
      label);
  refuse_what_has_no_earlier_tests(target);
  RunSetup setup = setup_for(target, suite);
  if (options.suite.python.is_from_command_line()) {
    setup.defaults.python = target.plan.jobs.front().launch.python = suite.setup().defaults.python;
    location.insert(location.end(), {"--python", options.suite.python.value});
  }
  if (own.run) location.insert(location.end(), {"--run", *own.run});
  if (launch::is_local(launch::chosen_kind(options.launch)))
    arguments.options.insert(target.offer.options.begin(), target.offer.options.end());

  fmt::print("{}\n", printable(fmt::format("Bisecting {}, from {}", target.job.with_variant(target.id),
                                           target.source)));
  BisectAgents agents(options, cli::forwarded_offer_options(arguments), suite, std::move(setup), target.plan);
  BisectTrials trials(target, agents);
  const bool has_its_place = std::ranges::count(trials.slots(), target.place) > 0;
  const bisect::Finding finding = bisect::search(trials.earlier().size(), trials);
  if (finding.cause == bisect::Cause::not_run)
    throw Error("{} does not run here: {}", label, trials.obstacle());
  fmt::print("\n{}", bisect::finding_text({target.id, target.job.variant, trials.earlier(), location,
                                           has_its_place ? "" : target.place, trials.failure(),
                                           trials.obstacle(), trials.left_out()},
                                          finding));
  const bool has_failed =
      finding.cause != bisect::Cause::not_seen && finding.cause != bisect::Cause::not_reached;
  return has_failed ? ExitCode::success : ExitCode::tests_failed;
}

ExitCode run_bisect(cli::Arguments arguments) {
  try {
    return bisect_test(std::move(arguments));
  } catch (const BisectStopped& stopped) {
    fmt::print(stderr, "coord: {}\n", printable(stopped.what()));
    return stopped.code;
  }
}

}  // namespace

cli::Command bisect_command() {
  return {.name = "bisect",
          .summary = "Find the earlier test that makes this one fail",
          .operands = "ID",
          .operands_help = "A test's id, with @variant, as `coord run` prints it",
          .groups = cli::joined({cli::table_of<BisectOptions>(),
                                 {{"Options", cli::rows(&suite::SuiteOptions::python)}},
                                 cli::table_of<launch::LaunchOptions>(),
                                 cli::table_of<ClusterOptions>(),
                                 cli::table_of<cli::OfferOptions>()}),
          .examples = {"coord bisect 'test_nn.py::test_conv[float16]'",
                       "coord bisect test_nn.py::test_conv --hosts gpu1,gpu2"},
          .reads_environment = true,
          .run = run_bisect};
}

}  // namespace coord::commands
