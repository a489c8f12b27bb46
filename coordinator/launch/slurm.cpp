#include <algorithm>
#include <map>
#include <numeric>

#include "coordinator/launch/starter.hpp"

namespace coord::launch {
namespace {

// Each task says when its agent starts and how it ends, and itself succeeds: after a failed task, srun may
// kill the step and drop its output. The trap keeps the task alive while its agent answers a signal.
constexpr auto task_script = R"(exec 2>&1; trap : INT TERM
echo "coord-task-began $SLURMD_NODENAME"
"$@" --name="$SLURMD_NODENAME"
echo "coord-task-ended $?")";

std::optional<std::string_view> after_prefix(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  return text.substr(prefix.size());
}

/// An srun with one agent on each of its nodes.
class SlurmStep : public Starter {
 public:
  SlurmStep(const ProcessOptions& options, int nodes) : Starter(options), unstarted_(nodes) {}

  int agents_left() const override { return unstarted_ + static_cast<int>(tasks_.size()); }
  bool queueing() const override { return queueing_; }
  Seconds grace() const override { return Seconds(queueing_ ? 0 : 10); }

 private:
  struct Task {
    std::string node;
    std::string last_line;
  };

  void on_line(const std::string& line, std::vector<LaunchEvent>& news) override {
    const std::size_t colon = line.find(':');
    const auto rank = parse_integer(std::string_view(line).substr(0, colon));
    if (rank && colon != std::string::npos) {
      on_task_line(*rank, trim(std::string_view(line).substr(colon + 1)), news);
      return;
    }
    // Above all, "job 12 queued and waiting for resources".
    news.emplace_back(Notice{line});
    if (!line.starts_with("Try \"srun")) last_line_ = after_prefix(line, "srun: ").value_or(line);
  }

  void on_task_line(std::int64_t rank, std::string_view text, std::vector<LaunchEvent>& news) {
    if (const auto node = after_prefix(text, "coord-task-began ")) {
      tasks_[rank].node = *node;
      unstarted_ = std::max(unstarted_ - 1, 0);
      queueing_ = false;
      return;
    }
    const auto task = tasks_.find(rank);
    if (task == tasks_.end()) {
      if (!text.empty()) news.emplace_back(Notice{std::string(text)});
    } else if (const auto code = after_prefix(text, "coord-task-ended ")) {
      const std::string& words = task->second.last_line;
      news.emplace_back(
          AgentEnded{.name = task->second.node,
                     .failed = *code != "0",
                     .bad_usage = parse_integer(*code) == static_cast<int>(ExitCode::bad_usage),
                     .last_line = words.empty() ? fmt::format("exited with status {}", *code) : words});
      tasks_.erase(task);
    } else if (!text.empty()) {
      task->second.last_line = without_program_name(text);
    }
  }

  void on_exit(ExitStatus status, std::vector<LaunchEvent>& news) override {
    const std::string reason = last_line_.empty() ? "srun " + status.describe() : last_line_;
    for (const auto& [rank, task] : tasks_) {
      news.emplace_back(AgentEnded{
          .name = task.node, .failed = true, .last_line = task.last_line.empty() ? reason : task.last_line});
    }
    if (unstarted_ > 0) {
      news.emplace_back(AgentEnded{.name = "srun",
                                   .failed = true,
                                   .bad_usage = queueing_ && status.code() == bad_option_status,
                                   .last_line = std::string(without_program_name(reason))});
    }
    tasks_.clear();
    unstarted_ = 0;
    queueing_ = false;
  }

  static constexpr int bad_option_status = 255;

  std::map<std::int64_t, Task> tasks_;  ///< Those that run, by rank.
  int unstarted_;
  bool queueing_ = true;
  std::string last_line_;  ///< Of srun itself.
};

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

Strings srun_command(const AgentStart& order, int nodes, const LaunchOptions& options) {
  // The agent binds its workers itself, and tests that use MPI must not take themselves for ranks.
  Strings command{"srun", "--job-name=coord", "--cpu-bind=none", "--mpi=none"};
  const auto add = [&](const Strings& words) { command.insert(command.end(), words.begin(), words.end()); };
  // coord may itself be a step that holds the allocation's resources.
  if (env_value("SLURM_STEP_ID")) add({"--overlap"});
  add(gpus_of_all_tasks(nodes, options.srun_args.value));
  add(options.srun_args.value);
  // srun keeps the last value of an option, and these must hold.
  add({fmt::format("--nodes={}", nodes), fmt::format("--ntasks={}", nodes), "--ntasks-per-node=1", "--label",
       "--input=all", "--kill-on-bad-exit=0", "--wait=0"});
  add({"/bin/sh", "-c", task_script, "coord-task"});
  add(remote_agent(options));
  add(order.options);
  return command;
}

/// srun takes defaults from what sbatch, salloc or an outer srun was told about each of its tasks. An agent
/// stands for all the tasks of its node, and would get the share of one.
Strings inherited_task_settings() {
  if (!env_value("SLURM_JOB_ID")) return {};
  return {"SLURM_CPUS_PER_TASK",  "SRUN_CPUS_PER_TASK",    "SLURM_GPUS_PER_TASK",
          "SLURM_TRES_PER_TASK",  "SLURM_NTASKS_PER_CORE", "SLURM_NTASKS_PER_SOCKET",
          "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES", "SLURM_GPU_BIND",
          "SLURM_TRES_BIND",      "SLURM_MEM_BIND",        "SLURM_DISTRIBUTION",
          "SLURM_EXACT"};
}

}  // namespace

Starters start_slurm(const AgentStart& order, int nodes, const LaunchOptions& options) {
  require_program("srun", "slurm");
  const ProcessOptions process{.command = srun_command(order, nodes, options),
                               .input = order.key,
                               .guarded = true,
                               .unset = inherited_task_settings()};
  Starters starters;
  starters.push_back(std::make_unique<SlurmStep>(process, nodes));
  return starters;
}

}  // namespace coord::launch
