#include "coordinator/launch/slurm/step.hpp"

#include <algorithm>
#include <array>
#include <csignal>

namespace coord::launch {
namespace {

constexpr int bad_option_status = 255;

std::optional<std::string_view> after_prefix(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  return text.substr(prefix.size());
}

}  // namespace

Seconds parse_time_left(std::string_view text) {
  constexpr std::array units{1.0, 60.0, 3600.0, 86400.0};
  const Strings parts = split(replace_all(text, "-", ":"), ':');
  if (parts.size() < 2 || parts.size() > units.size()) return never;
  Seconds left{};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto count = parse_integer(parts[parts.size() - 1 - i]);
    if (!count) return never;
    left += Seconds(static_cast<double>(*count) * units.at(i));
  }
  return left;
}

std::set<std::string> SlurmStep::nodes_with_agents() const {
  std::set<std::string> nodes;
  for (const auto& [rank, task] : tasks_) nodes.insert(task.node);
  return nodes;
}

void SlurmStep::withdraw() {
  withdrawn_ = true;
  queueing_ = false;
  unstarted_ = 0;
  process().child().signal(SIGTERM);
}

void SlurmStep::on_line(const std::string& line, std::vector<LaunchEvent>& news) {
  if (withdrawn_) return;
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

void SlurmStep::on_task_line(std::int64_t rank, std::string_view text, std::vector<LaunchEvent>& news) {
  if (const auto words = after_prefix(text, "coord-task-began ")) return on_began(rank, split(*words, ' '));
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

/// The words are the node, the job, the step's number of nodes and the time that is left.
void SlurmStep::on_began(std::int64_t rank, const Strings& words) {
  const auto word = [&](std::size_t index) { return index < words.size() ? words[index] : ""; };
  if (std::exchange(queueing_, false))
    unstarted_ =
        static_cast<int>(std::min<std::int64_t>(parse_integer(word(2)).value_or(unstarted_), unstarted_));
  unstarted_ = std::max(unstarted_ - 1, 0);
  tasks_[rank].node = word(0);
  job_ = word(1);
  grants_[word(0)] = {monotonic_now(), monotonic_now() + parse_time_left(word(3))};
}

void SlurmStep::on_exit(ExitStatus status, std::vector<LaunchEvent>& news) {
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

}  // namespace coord::launch
