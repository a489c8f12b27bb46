#include "coordinator/repro/invocation.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "common/model/catch2_names.hpp"
#include "common/model/gtest_ids.hpp"
#include "common/model/placeholders.hpp"
#include "coordinator/record/secrets.hpp"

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
  for (const std::string& id : ids) names.push_back(gtest_pattern(id.substr(launch.file.size() + 2)));
  return "--gtest_filter=" + join(names, ":");
}

std::string catch2_filter(const Launch& launch, const Strings& ids) {
  Strings specs;
  for (const std::string& id : ids) {
    const std::string name = id.substr(launch.file.size() + 2);
    specs.push_back(catch2_spec(name));
    // An id does not tell whether its `\x1B` is one character or four.
    if (const std::string bytes = catch2_unescaped(name); bytes != name) specs.push_back(catch2_spec(bytes));
  }
  return join(specs, ",");
}

/// No real word holds it, so it can stand on both sides of a variable's name.
constexpr char variable_mark = '\0';

std::string shell_words(const Strings& words) {
  Strings quoted;
  for (const std::string& word : words) {
    std::string& text = quoted.emplace_back(word.empty() ? "''" : "");
    bool is_name = false;
    for (const std::string& part : split(word, variable_mark)) {
      if (!part.empty()) text += is_name ? fmt::format("\"${}\"", part) : shell_quote(part);
      is_name = !is_name;
    }
  }
  return join(quoted, " ");
}

}  // namespace

void leave_secrets_to_shell(Environment& env) {
  for (auto& [name, value] : env) {
    const bool shell_knows_it =
        std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    if (shell_knows_it && may_be_secret(name, value)) value = variable_mark + name + variable_mark;
  }
}

Invocation invocation_for(Launch launch, const Strings& ids, JobPlace place, const Strings& extra_args) {
  const bool selects = launch.collects() && !ids.empty();
  if (selects) launch.selection = {.all_of = {{.ids = ids}}};
  launch.extra_args = launch.extra_args + extra_args;
  Invocation invocation{.tmp = place.tmp, .junit = place.junit, .start = job_start(launch, std::move(place))};

  JobStart& start = invocation.start;
  // In a run these are meant for pytest, but here the user has named this very job.
  if (!is_python(launch) && !uses_placeholder(launch.command, "args"))
    start.command = start.command + extra_args;
  if (!selects) return invocation;
  if (is_python(launch)) {
    invocation.selected = {.is_script = launch.runner == Runner::script, .ids = ids};
  } else {
    start.command.push_back(launch.runner == Runner::catch2 ? catch2_filter(launch, ids)
                                                            : gtest_filter(launch, ids));
  }
  return invocation;
}

std::string shell_line(const Invocation& invocation, const Strings& command) {
  const Environment own = own_environment();
  Strings unset;
  Strings set;
  for (const auto& [name, value] : invocation.start.changes) {
    if (value) set.push_back(name + "=" + *value);
    if (!value && own.contains(name)) unset = unset + Strings{"-u", name};
  }
  const Strings prefix = Strings{"env"} + unset + set;
  Strings commands{shell_words({"mkdir", "-p", invocation.tmp}), shell_words({"cd", invocation.start.cwd})};
  for (const Strings& step : invocation.start.setup) commands.push_back(shell_words(prefix + step));
  commands.push_back(shell_words(prefix + command));
  return join(commands, " && ");
}

}  // namespace coord::repro
