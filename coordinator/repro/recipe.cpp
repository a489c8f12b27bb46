#include "coordinator/repro/recipe.hpp"

#include <algorithm>

#include "common/model/placeholders.hpp"

namespace coord::repro {
namespace {

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string gtest_filter(const Launch& launch, const Strings& ids) {
  Strings names;
  for (const std::string& id : ids) names.push_back(id.substr(launch.file.size() + 2));
  return "--gtest_filter=" + join(names, ":");
}

void add_python_commands(const Launch& launch, const Strings& ids, const Placeholders& values,
                         const std::string& file, Recipe& recipe) {
  const bool script = launch.runner == Runner::script;
  if (ids.empty()) {
    recipe.plain = values.python + (script ? Strings{file} : Strings{"-m", "pytest", file}) + values.args;
    return;
  }
  recipe.plain = values.python + Strings{"-m", "pytest"};
  for (const std::string& id : ids) recipe.plain.push_back(file + id.substr(launch.file.size()));
  recipe.plain = recipe.plain + values.args;
  recipe.selected = {values.python, Strings{script ? "script" : "pytest", file} + values.args, ids};
}

}  // namespace

Recipe recipe_for(const Target& target, const Strings& ids, const Here& here) {
  const Launch& launch = target.job.launch;
  const fs::path root = fs::weakly_canonical(here.base / target.setup.root);
  Environment env = here.env;
  Placeholders values{.root = root,
                      .file = launch.file,
                      .tmp = here.tmp,
                      .junit = here.junit(),
                      .gpus = here.gpus.count,
                      .gpu_workers = target.lease ? target.lease->gpu_workers : 1,
                      .env = &env};
  values.python = expand(launch.python, values);

  Recipe recipe{.env = here.gpus.env};
  for (const auto& [name, value] : launch.env)
    recipe.env[name] = value ? std::optional(expand(*value, values)) : std::nullopt;
  apply_changes(recipe.env, env);
  recipe.cwd = fs::weakly_canonical(root / expand(launch.cwd, values));

  const Strings rule_args = expand(launch.args, values);
  values.args = rule_args + launch.extra_args + here.extra_args;
  for (const Strings& step : launch.setup) recipe.setup.push_back(expand(step, values));

  const std::string file = (root / launch.file).lexically_proximate(recipe.cwd);
  const Strings chosen = launch.collects() ? ids : Strings{};
  if (launch.runner == Runner::pytest || launch.runner == Runner::script) {
    add_python_commands(launch, chosen, values, file, recipe);
  } else {
    recipe.plain = launch.command.empty() ? Strings{root / launch.file} : expand(launch.command, values);
    if (!uses_placeholder(launch.command, "args")) recipe.plain = recipe.plain + rule_args + here.extra_args;
    if (!chosen.empty()) recipe.plain.push_back(gtest_filter(launch, chosen));
  }
  recipe.plain = expand(launch.wrapper, values) + recipe.plain;
  return recipe;
}

std::string shell_line(const Recipe& recipe, const Here& here) {
  Strings unset;
  Strings set;
  for (const auto& [name, value] : recipe.env) {
    if (value) set.push_back(name + "=" + *value);
    if (!value && here.env.contains(name)) unset = unset + Strings{"-u", name};
  }
  const Strings prefix = Strings{"env"} + unset + set;
  Strings commands{shell_join({"cd", recipe.cwd})};
  for (const Strings& step : recipe.setup) commands.push_back(shell_join(prefix + step));
  commands.push_back(shell_join(prefix + recipe.plain));
  const std::string line = join(commands, " && ");
  return contains(line, here.tmp.string()) ? shell_join({"mkdir", "-p", here.tmp}) + " && " + line : line;
}

}  // namespace coord::repro
