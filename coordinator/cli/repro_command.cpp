#include "coordinator/cli/repro_command.hpp"

#include "common/cli/agent_options.hpp"
#include "coordinator/cli/run_options.hpp"
#include "coordinator/repro/foreground.hpp"
#include "coordinator/store/run_folder.hpp"

namespace coord::commands {
namespace {

Strings tests_to_run(const repro::Target& target, const cli::Arguments& arguments) {
  Strings ids;
  if (arguments.flag("replay")) {
    if (!target.before) throw Error("no run here has run {}, so there is nothing to replay", target.id);
    ids = *target.before;
  }
  if (!target.whole_file()) ids.push_back(target.id);
  return ids;
}

/// A run that was copied from another machine names a folder that is not here.
fs::path checkout_for(const repro::Target& target, const cli::Arguments& arguments) {
  const auto named = arguments.text("workdir");
  if (named && !fs::is_directory(*named)) arguments.refuse("workdir", "a folder");
  return fs::absolute(named.value_or(fs::is_directory(target.setup.base) ? target.setup.base : "."));
}

/// It needs nothing of coord's, except to pick the tests of a script.
Strings printed_command(const repro::Recipe& recipe, const cli::Arguments& arguments) {
  if (!recipe.selected || !recipe.selected->is_script) return recipe.start.command;
  const fs::path state = state_folder_of(arguments);
  store::make_state_folder(state);
  return repro::selecting_command(recipe, state / "repro");
}

ExitCode run_repro(const cli::Arguments& arguments) {
  if (arguments.operands.size() != 1) throw Error("repro takes one id; quote it if it holds spaces");
  repro::Target target = repro::find_target(arguments, arguments.operands.front(), run_options());
  if (const auto python = arguments.text("python"))
    target.job.launch.python = {contains(*python, "/") ? fs::absolute(*python).string() : *python};
  const Strings ids = tests_to_run(target, arguments);

  const TempFolder tmp;
  const fs::path base = checkout_for(target, arguments);
  const repro::Gpus gpus = repro::choose_gpus(target, arguments);
  JobPlace place = repro::place_here(target, base, tmp.path(), gpus);
  if (arguments.flag("print")) repro::leave_secrets_to_shell(place.inherited);
  const repro::Recipe recipe =
      repro::recipe_for(target.job.launch, ids, std::move(place), arguments.after_dashes);
  if (arguments.flag("print")) {
    fmt::print("{}\n", repro::shell_line(recipe, printed_command(recipe, arguments)));
    return ExitCode::success;
  }
  const std::string earlier = ids.size() > 1 ? " after " + counted(ids.size() - 1, "earlier test") : "";
  fmt::print(stderr, "coord: running {}{} with {}, from {}\n", printable(target.job.with_variant(target.id)),
             earlier, counted(gpus.count, "GPU"), printable(target.source));
  return repro::run_in_foreground(recipe);
}

cli::OptionGroup repro_device_options() {
  cli::OptionGroup group{"GPUs", {{"gpus", "N", "Give it this many (default: as many as it had)"}}};
  for (const cli::Option& option : cli::offer_options().options) {
    for (const char* name : {"arch", "devices", "topology", "kfd", "dev"}) {
      if (option.name == name) group.options.push_back(option);
    }
  }
  return group;
}

}  // namespace

cli::Command repro_command() {
  return {.name = "repro",
          .summary = "Run one test here, in the foreground, as a run ran it",
          .operands = "ID",
          .operands_help = "A test's id or a file, with @variant, as `coord run` prints it",
          .after_dashes_help = "added to the test's own, such as --pdb",
          .groups = {{"Options",
                      {{"replay", "", "First run the tests that ran before it in the same process"},
                       {"print", "", "Print the plain command instead of running it"},
                       {"run", "RUN", "A run's id or folder (default: the newest that has the test)"},
                       {"state", "DIR", "Where the runs are (default: .coord)"},
                       {"config", "FILE", "The suite, for a test that no run here has (default: coord.toml)"},
                       {"profile", "NAME", "Look only at runs with these profiles", 0, cli::Arity::repeated},
                       {"workdir", "DIR", "Stands for the folder of the run's coord.toml"},
                       {"python", "EXE", "Another interpreter than the run's"}}},
                     repro_device_options()},
          .examples = {"coord repro 'test_nn.py::test_conv[float16]' -- --pdb",
                       "coord repro test_c10d.py::test_reduce@gloo --replay",
                       "coord repro test_nn.py::test_conv --print"},
          .run = run_repro};
}

}  // namespace coord::commands
