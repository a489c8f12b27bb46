#include "coordinator/launch/slurm/srun_command.hpp"

#include <algorithm>
#include <numeric>

namespace coord::launch {
namespace {

// Each task says when its agent starts and how it ends, and itself succeeds: after a failed task, srun may
// kill the step and drop its output. The trap keeps the task alive while its agent answers a signal.
constexpr auto task_script = R"sh(exec 2>&1; trap : INT TERM
left=$(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%L 2>/dev/null </dev/null)
echo "coord-task-began $SLURMD_NODENAME $SLURM_JOB_ID $SLURM_STEP_NUM_NODES $left"
"$@" --name="$SLURMD_NODENAME"
echo "coord-task-ended $?")sh";

/// The value of an option among the user's words, however it is spelled. The last one counts.
std::optional<std::string> srun_value(const Strings& words, const std::string& name,
                                      const std::string& letter = "") {
  std::optional<std::string> value;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == name || word == letter) {
      value = i + 1 < words.size() ? words[i + 1] : "";
    } else if (word.starts_with(name + "=")) {
      value = word.substr(name.size() + 1);
    } else if (!letter.empty() && word.starts_with(letter)) {
      value = word.substr(letter.size());
    }
  }
  return value;
}

/// For each node of the allocation, from Slurm's "4(x2),1".
std::vector<std::int64_t> tasks_per_node() {
  constexpr std::int64_t most_nodes = 100'000;
  std::vector<std::int64_t> tasks;
  for (const std::string& entry : split(env_value("SLURM_TASKS_PER_NODE").value_or(""), ',')) {
    const auto mark = entry.find("(x");
    const auto count = parse_integer(entry.substr(0, mark));
    const auto nodes =
        parse_integer(mark == std::string::npos ? "1" : replace_all(entry.substr(mark + 2), ")", ""));
    if (!count || !nodes || *nodes < 1 || *nodes > most_nodes) return {};
    tasks.insert(tasks.end(), static_cast<std::size_t>(*nodes), *count);
  }
  return tasks;
}

/// A step that asks for no GPUs is given the allocation's `--gpus-per-task`, whatever its environment says.
/// So this asks for the GPUs of all the tasks that the agents stand for.
Strings gpus_of_all_tasks(int nodes, const Strings& given) {
  const auto asks_for_gpus = [](const std::string& word) {
    return word.starts_with("--gpus") || word.starts_with("-G") || word.starts_with("--gres=") ||
           word == "--gres";
  };
  const auto per_task = env_value("SLURM_GPUS_PER_TASK");
  const auto tasks = tasks_per_node();
  if (!per_task || tasks.empty() || std::ranges::any_of(given, asks_for_gpus)) return {};
  const bool on_all_nodes = std::ssize(tasks) == nodes;
  const auto factor = on_all_nodes ? std::reduce(tasks.begin(), tasks.end()) : std::ranges::min(tasks);
  Strings kinds;
  for (const std::string& kind : split(*per_task, ',')) {
    const std::size_t type_size = kind.rfind(':') + 1;  // As in "a100:2".
    const auto count = parse_integer(kind.substr(type_size));
    if (!count) return {};
    kinds.push_back(fmt::format("{}{}", kind.substr(0, type_size), *count * factor));
  }
  return {(on_all_nodes ? "--gpus=" : "--gpus-per-node=") + join(kinds, ",")};
}

/// srun takes defaults from what sbatch, salloc or an outer srun was told about each of its tasks. An agent
/// stands for all the tasks of its node, and would get the share of one.
Strings inherited_task_settings() {
  if (!in_allocation()) return {};
  return {"SLURM_CPUS_PER_TASK",  "SRUN_CPUS_PER_TASK",    "SLURM_GPUS_PER_TASK",
          "SLURM_TRES_PER_TASK",  "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET",
          "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_GPU_BIND",
          "SLURM_TRES_BIND",      "SLURM_MEM_BIND",        "SLURM_DISTRIBUTION",
          "SLURM_EXACT"};
}

}  // namespace

bool in_allocation() { return env_value("SLURM_JOB_ID").has_value(); }

NodeCount possible_request(NodeCount nodes, const LaunchOptions& options) {
  const Strings& given = options.srun_args.value;
  // These describe the whole job, and would mean something else for a part.
  if (in_allocation() || srun_value(given, "--nodelist", "-w") || srun_value(given, "--nodefile", "-F") ||
      srun_value(given, "--gpus", "-G"))
    return {nodes.most, nodes.most};
  // These need a number of tasks, with which srun takes no range of nodes.
  const bool counts_tasks =
      srun_value(given, "--gpus-per-task") || std::ranges::any_of(given, [](const std::string& word) {
        return word.starts_with("--ntasks") || word.starts_with("-n");
      });
  return counts_tasks ? NodeCount{nodes.least, nodes.least} : nodes;
}

ProcessOptions srun_process(const AgentStart& order, NodeCount nodes, const std::set<std::string>& excluded,
                            const LaunchOptions& options) {
  // The agent binds its workers itself, and tests that use MPI must not take themselves for ranks.
  Strings command{"srun", "--job-name=coord", "--cpu-bind=none", "--mpi=none"};
  const auto add = [&](const Strings& words) { command.insert(command.end(), words.begin(), words.end()); };
  // coord may itself be a step that holds the allocation's resources.
  if (env_value("SLURM_STEP_ID")) add({"--overlap"});
  add(gpus_of_all_tasks(nodes.most, options.srun_args.value));
  add(options.srun_args.value);
  // srun keeps the last value of an option, and these must hold.
  if (nodes.least == nodes.most) {
    add({fmt::format("--nodes={}", nodes.most), fmt::format("--ntasks={}", nodes.most),
         "--ntasks-per-node=1"});
  } else {
    add({fmt::format("--nodes={}-{}", nodes.least, nodes.most)});
  }
  if (!excluded.empty()) {
    Strings names(excluded.begin(), excluded.end());
    if (auto more = srun_value(options.srun_args.value, "--exclude", "-x")) names.push_back(std::move(*more));
    add({"--exclude=" + join(names, ",")});
  }
  add({"--label", "--input=all", "--kill-on-bad-exit=0", "--wait=0"});
  add({"/bin/sh", "-c", task_script, "coord-task"});
  add(remote_agent(options));
  add(order.options);
  return {.command = command, .input = order.key, .guarded = true, .unset = inherited_task_settings()};
}

}  // namespace coord::launch
