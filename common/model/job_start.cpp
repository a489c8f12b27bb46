#include "common/model/job_start.hpp"

#include <algorithm>

#include "common/model/ctest_start.hpp"
#include "common/model/placeholders.hpp"

namespace coord {
namespace {

void append_words(Strings& words, const Strings& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// As much of a selection as pytest's command line can say exactly.
class SelectionArguments {
 public:
  explicit SelectionArguments(const Selection& selection) {
    for (const TestFilter& filter : selection.all_of) keep(filter);
    if (selection.any_of && selection.any_of->size() == 1) keep(selection.any_of->front());
    for (const TestFilter& filter : selection.none_of) leave_out(filter);
    for (const SkipFilter& skip : selection.skips) leave_out(skip.filter);
  }

  Strings words(const Placeholders& values) const {
    Strings words;
    for (const std::string& id : ids_) words.push_back(values.root + "/" + id);
    if (ids_.empty()) words.push_back(values.file);
    if (!k_.empty()) append_words(words, {"-k", join(k_, " and ")});
    if (!m_.empty()) append_words(words, {"-m", join(m_, " and ")});
    return words;
  }

 private:
  void keep(const TestFilter& filter) {
    if (!filter.k.empty()) k_.push_back("(" + filter.k + ")");
    if (!filter.m.empty()) m_.push_back("(" + filter.m + ")");
    if (ids_.empty() && filter.patterns.empty() && filter.names.empty()) ids_ = filter.ids;
  }

  void leave_out(const TestFilter& filter) {
    const bool by_name = !filter.ids.empty() || !filter.patterns.empty() || !filter.names.empty();
    if (by_name || filter.k.empty() == filter.m.empty()) return;
    (filter.k.empty() ? m_ : k_).push_back("not (" + filter.k + filter.m + ")");
  }

  Strings ids_;
  Strings k_;
  Strings m_;
};

bool is_torchrun(const std::string& word) {
  return contains(word, "torchrun") || contains(word, "torch.distributed.run");
}

/// torchrun takes the default of each option from a variable, so its command needs no change.
void add_group_variables(const Launch& launch, JobPlace& place) {
  const NodeGroup& group = place.group;
  if (std::ranges::any_of(launch.wrapper, is_torchrun)) {
    place.defaults["PET_NO_PYTHON"] = "1";  // The words after a wrapper are a whole command.
    if (const auto port = place.defaults.find("MASTER_PORT"); port != place.defaults.end())
      place.defaults["PET_MASTER_PORT"] = port->second;
  }
  if (group.count == 1) return;
  place.fixed["COORD_NODE_RANK"] = place.fixed["PET_NODE_RANK"] = std::to_string(group.rank);
  place.fixed["COORD_NODE_COUNT"] = place.fixed["PET_NNODES"] = std::to_string(group.count);
  place.fixed["MASTER_ADDR"] = place.fixed["PET_MASTER_ADDR"] = group.address;
  place.fixed["MASTER_PORT"] = place.fixed["PET_MASTER_PORT"] = std::to_string(group.port);
  place.defaults["PET_NPROC_PER_NODE"] = std::to_string(std::max(place.gpus, 1));
}

/// The wrapper, the runner's own command and the arguments.
void add_command(const Launch& launch, const Placeholders& values, JobStart& start) {
  start.command = start.wrapper = expand(launch.wrapper, values);
  if (launch.runner == Runner::pytest) {
    const SelectionArguments selection(launch.selection);
    append_words(start.command, values.python);
    append_words(start.command, {"-m", "pytest", "-o", "cache_dir=" + values.tmp + "/.pytest_cache"});
    append_words(start.command, selection.words(values));
    append_words(start.command, values.args);
  } else if (launch.runner == Runner::script) {
    append_words(start.command, values.python);
    start.command.push_back(values.file);
    append_words(start.command, values.args);
  } else if (!launch.ctest) {
    append_words(start.command, expand(launch.command, values));
    if (launch.command.empty()) start.command.push_back(fs::path(values.root) / launch.file);
    if (!uses_placeholder(launch.command, "args")) append_words(start.command, expand(launch.args, values));
  }
}

}  // namespace

JobStart job_start(const Launch& launch, JobPlace place) {
  add_group_variables(launch, place);
  JobStart start{.env = std::move(place.inherited), .changes = place.fixed};
  for (const auto& [name, value] : place.defaults) {
    if (!start.env.contains(name)) start.changes.try_emplace(name, value);
  }
  apply_changes(start.changes, start.env);

  Placeholders values{.root = place.root,
                      .file = launch.file,
                      .tmp = place.tmp,
                      .junit = place.junit,
                      .gpus = place.gpus,
                      .gpu_workers = place.gpu_workers,
                      .env = &start.env};
  values.python = expand(launch.python, values);
  start.cwd = launch.cwd.empty() ? place.root : place.root / expand(launch.cwd, values);
  if (!launch.cwd.empty() && !launch.file.empty()) values.file = place.root / launch.file;

  // All values are filled before any is set, so that `{env:NAME}` does not depend on their order.
  for (const auto& [name, value] : launch.env) {
    if (place.fixed.contains(name)) continue;
    start.changes[name] = value ? std::optional(expand(*value, values)) : std::nullopt;
  }
  apply_changes(start.changes, start.env);
  const Strings ctest_command = launch.ctest ? start_ctest(*launch.ctest, place, start) : Strings{};
  start.env["PWD"] = start.cwd.lexically_normal();

  values.args = expand(launch.args, values);
  append_words(values.args, launch.extra_args);
  for (const Strings& step : launch.setup) start.setup.push_back(expand(step, values));
  add_command(launch, values, start);
  append_words(start.command, ctest_command);
  start.python = std::move(values.python);
  start.file = std::move(values.file);
  start.args = std::move(values.args);
  return start;
}

bool promises_junit(const Launch& launch) {
  const auto in_value = [](const auto& entry) {
    return entry.second && uses_placeholder(*entry.second, "junit");
  };
  return uses_placeholder(launch.command, "junit") || uses_placeholder(launch.args, "junit") ||
         uses_placeholder(launch.wrapper, "junit") || std::ranges::any_of(launch.env, in_value);
}

}  // namespace coord
