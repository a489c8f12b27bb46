#include "coordinator/repro/recipe.hpp"

#include "common/model/placeholders.hpp"

namespace coord::repro {
namespace {

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bool is_python(const Launch& launch) {
  return launch.runner == Runner::pytest || launch.runner == Runner::script;
}

std::string gtest_filter(const Launch& launch, const Strings& ids) {
  Strings names;
  for (const std::string& id : ids) names.push_back(id.substr(launch.file.size() + 2));
  return "--gtest_filter=" + join(names, ":");
}

}  // namespace

Recipe recipe_for(Launch launch, const Strings& ids, JobPlace place, const Strings& extra_args) {
  const bool selects = launch.collects() && !ids.empty();
  if (selects) launch.selection = {.all_of = {{.ids = ids}}};
  launch.extra_args = launch.extra_args + extra_args;
  Recipe recipe{.tmp = place.tmp, .junit = place.junit, .start = job_start(launch, std::move(place))};

  JobStart& start = recipe.start;
  // In a run these are meant for pytest, but here the user has named this very job.
  if (!is_python(launch) && !uses_placeholder(launch.command, "args"))
    start.command = start.command + extra_args;
  if (!selects) return recipe;
  if (is_python(launch)) {
    recipe.selected = {.is_script = launch.runner == Runner::script, .ids = ids};
  } else {
    start.command.push_back(gtest_filter(launch, ids));
  }
  return recipe;
}

std::string shell_line(const Recipe& recipe, const Strings& command) {
  const Environment own = own_environment();
  Strings unset;
  Strings set;
  for (const auto& [name, value] : recipe.start.changes) {
    if (value) set.push_back(name + "=" + *value);
    if (!value && own.contains(name)) unset = unset + Strings{"-u", name};
  }
  const Strings prefix = Strings{"env"} + unset + set;
  Strings commands{shell_join({"mkdir", "-p", recipe.tmp}), shell_join({"cd", recipe.start.cwd})};
  for (const Strings& step : recipe.start.setup) commands.push_back(shell_join(prefix + step));
  commands.push_back(shell_join(prefix + command));
  return join(commands, " && ");
}

}  // namespace coord::repro
