#include "coordinator/cli/repro_command.hpp"

#include <algorithm>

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

  cli::Table table() {
    const cli::Rows own{{"replay", "", "First run the tests that ran before it in the same process", &replay},
                        {"after", "ID", "First run this test of the same file, in the same process", &after},
                        {"print", "", "Print the plain command instead of running it", &print},
                        {"workdir", "DIR", "Stands for the folder of the run's coord.toml", &workdir},
                        {"python", "EXE", "Another interpreter than the run's", &python},
                        {"run", "RUN", "A run's id or folder (default: the newest that has the test)", &run}};
    const cli::Rows count{{"gpus", "N", "Give it this many (default: as many as it had)", &gpus}};
    return cli::joined({{{"Options", own}, {"GPUs", count}}, location.table()});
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
  const repro::Invocation invocation =
      repro::invocation_for(target.job.launch, ids, std::move(place), arguments.after_dashes);
  if (options.print) {
    fmt::print("{}\n", repro::shell_line(invocation, printed_command(invocation, state)));
    return ExitCode::success;
  }
  const std::string earlier = ids.size() > 1 ? " after " + counted(ids.size() - 1, "earlier test") : "";
  fmt::print(stderr, "coord: running {}{} with {}, from {}\n", printable(target.job.with_variant(target.id)),
             earlier, counted(gpus.count, "GPU"), printable(target.source));
  return repro::run_in_foreground(invocation);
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
