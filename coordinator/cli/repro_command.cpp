#include "coordinator/cli/repro_command.hpp"

#include <algorithm>

#include "common/wire/address.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/record/repro_options.hpp"
#include "coordinator/repro/foreground.hpp"
#include "coordinator/store/journal/run_folder.hpp"

namespace coord::commands {
namespace {

struct ReproOptions {
  bool replay = false;
  Strings after;
  bool print = false;
  std::optional<std::string> run;
  RunLocation location;
  cli::Given<fs::path> workdir;
  std::optional<std::string> python;
  std::optional<int> gpus;
  std::optional<int> node_rank;
  std::optional<std::string> master;

  cli::Table table() {
    const cli::Rows own{{"replay", "", "First run the tests that ran before it in the same process", &replay},
                        {"after", "ID", "First run this test of the same file, in the same process", &after},
                        {"print", "", "Print the plain command instead of running it", &print},
                        {"workdir", "DIR", "Stands for the folder of the run's coord.toml", &workdir},
                        {"python", "EXE", "Another interpreter than the run's", &python},
                        {"run", "RUN", "A run's id or folder (default: the newest that has the test)", &run}};
    const cli::Rows count{{"gpus", "N", "Give it this many (default: as many as it had)", &gpus}};
    const cli::Rows nodes{
        {"node-rank", "K", "Run only this node's part, from 0 (default: all, on this machine)", &node_rank},
        {"master", "HOST:PORT", "With --node-rank: where node 0 is, and a port that is free there", &master}};
    return cli::joined(
        {{{"Options", own}, {"GPUs", count}, {"Jobs of several nodes", nodes}}, location.table()});
  }
};

Strings tests_to_run(const repro::Target& target, const ReproOptions& options) {
  const auto is_of_its_file = [&](const std::string& id) { return id.starts_with(target.job.file() + "::"); };
  Strings ids;
  if (options.replay) {
    if (!target.before) throw Error("no run here has run {}, so there is nothing to replay", target.id);
    std::ranges::copy_if(*target.before, std::back_inserter(ids), is_of_its_file);
  }
  for (std::string id : options.after) {
    if (id.ends_with(target.job.with_variant(""))) id.resize(id.size() - target.job.with_variant("").size());
    if (!is_of_its_file(id) || target.whole_file() || !target.job.launch.collects())
      throw Error("{} cannot run before {}: --after takes another test of the same file", id, target.id);
    ids.push_back(std::move(id));
  }
  if (!target.whole_file()) ids.push_back(target.id);
  return ids;
}

/// A run that was copied from another machine names a folder that is not here.
fs::path checkout_for(const repro::Target& target, const cli::Given<fs::path>& workdir) {
  if (!workdir.is_set()) return fs::absolute(fs::is_directory(target.setup.base) ? target.setup.base : ".");
  if (!fs::is_directory(workdir.value)) workdir.refuse("a folder");
  return fs::absolute(workdir.value);
}

/// It needs nothing of coord's, except to pick the tests of a script.
Strings printed_command(const repro::Invocation& invocation, const fs::path& state) {
  if (!invocation.selected || !invocation.selected->is_script) return invocation.start.command;
  store::make_state_folder(state);
  return repro::selecting_command(invocation, state / "repro");
}

/// One for each of the job's nodes that is to run here.
std::vector<JobPlace> places_of_nodes(const JobPlace& place, const Job& job, const ReproOptions& options) {
  const int count = job.needs.nodes;
  if (options.node_rank.has_value() != options.master.has_value())
    throw Error("--node-rank and --master go together");
  if (options.node_rank && (count == 1 || *options.node_rank < 0 || *options.node_rank >= count))
    throw Error("{} runs on {}, so it has no --node-rank {}", job.label(), counted(count, "node"),
                *options.node_rank);
  if (count == 1) return {place};
  const wire::Address master =
      wire::Address::parse(options.master.value_or("127.0.0.1:" + place.defaults.at("MASTER_PORT")));
  std::vector<JobPlace> places;
  for (int rank = 0; rank < count; ++rank) {
    if (options.node_rank.value_or(rank) != rank) continue;
    JobPlace& own = places.emplace_back(place);
    own.group = {rank, count, master.host, master.port};
    own.tmp /= std::to_string(rank);
    own.junit = own.tmp / place.junit.filename();
    own.fixed["TMPDIR"] = own.tmp.string();
  }
  return places;
}

ExitCode run_repro(const cli::Arguments& arguments) {
  if (arguments.operands.size() != 1) throw Error("repro takes one id; quote it if it holds spaces");
  const auto options = cli::parse<ReproOptions>(arguments);
  const fs::path state = state_folder_of(options.location.state, cli::parse<suite::ConfigOptions>(arguments));
  const auto suite_here = [&] {
    cli::Arguments chosen = cli::only(cli::rows(&RunLocation::config, &RunLocation::profiles), arguments);
    RunOptions unused;
    return load_suite(chosen, unused, Reach::this_machine);
  };
  repro::Target target = repro::find_target({state, options.run, options.location.profiles, suite_here},
                                            arguments.operands.front());
  if (const auto& python = options.python)
    target.job.launch.python = {contains(*python, "/") ? fs::absolute(*python).string() : *python};
  const Strings ids = tests_to_run(target, options);

  const TempFolder tmp;
  const fs::path base = checkout_for(target, options.workdir);
  const repro::Gpus gpus = repro::choose_gpus(target, options.gpus, arguments);
  JobPlace place = repro::place_here(target, base, tmp.path(), gpus);
  if (options.print) repro::leave_secrets_to_shell(place.inherited);
  std::vector<repro::Invocation> invocations;
  for (JobPlace& each : places_of_nodes(place, target.job, options))
    invocations.push_back(
        repro::invocation_for(target.job.launch, ids, std::move(each), arguments.after_dashes));
  if (options.print) {
    for (const repro::Invocation& invocation : invocations)
      fmt::print("{}\n", repro::shell_line(invocation, printed_command(invocation, state)));
    return ExitCode::success;
  }
  const std::string earlier = ids.size() > 1 ? " after " + counted(ids.size() - 1, "earlier test") : "";
  fmt::print(stderr, "coord: running {}{} with {}, from {}\n", printable(target.job.with_variant(target.id)),
             earlier, counted(gpus.count, "GPU"), printable(target.source));
  return repro::run_in_foreground(invocations);
}

}  // namespace

cli::Command repro_command() {
  return {.name = "repro",
          .summary = "Run one test here, in the foreground, as a run ran it",
          .operands = "ID",
          .operands_help = "A test's id or a file, with @variant, as `coord run` prints it",
          .after_dashes_help = "added to the test's own, such as --pdb",
          .groups = cli::joined({cli::table_of<ReproOptions>(), {{"GPUs", repro::device_rows()}}}),
          .examples = {"coord repro 'test_nn.py::test_conv[float16]' -- --pdb",
                       "coord repro test_c10d.py::test_reduce@gloo --replay",
                       "coord repro test_nn.py::test_conv --print"},
          .run = run_repro};
}

}  // namespace coord::commands
