#include "coordinator/launch/starter.hpp"

#include <algorithm>
#include <csignal>

#include <unistd.h>

namespace coord::launch {

void Starter::take_events(std::vector<LaunchEvent>& news) {
  const Process::Progress progress = process_.take_progress();
  for (const std::string& line : progress.lines) on_line(line, news);
  if (progress.status) on_exit(*progress.status, news);
}

ProcessLauncher::~ProcessLauncher() {
  for (const auto& starter : starters_) starter->process().close_input();

  const Seconds closed = monotonic_now();
  for (const auto& starter : starters_) {
    Child& child = starter->process().child();
    if (!child.wait(closed + starter->grace() - monotonic_now())) child.signal(SIGTERM);
  }

  // srun needs this time to cancel its job. Whatever still runs afterwards is killed with its owner.
  const Seconds deadline = monotonic_now() + Seconds(10);
  for (const auto& starter : starters_) starter->process().child().wait(deadline - monotonic_now());
}

std::vector<int> ProcessLauncher::descriptors() const {
  std::vector<int> descriptors;
  for (const auto& starter : starters_) starter->process().add_descriptors(descriptors);
  return descriptors;
}

std::vector<LaunchEvent> ProcessLauncher::take_events() {
  std::vector<LaunchEvent> news;
  for (const auto& starter : starters_) starter->take_events(news);
  return news;
}

bool ProcessLauncher::queueing() const {
  return std::ranges::any_of(starters_, [](const auto& starter) { return starter->queueing(); });
}

std::optional<int> ProcessLauncher::agents_left() const {
  if (starters_.empty()) return std::nullopt;
  int left = 0;
  for (const auto& starter : starters_) left += starter->agents_left();
  return left;
}

fs::path own_agent() { return own_executable().parent_path() / "coord-agent"; }

Strings remote_agent(const LaunchOptions& options) {
  if (options.agent.is_set()) return {options.agent.value};
  return {"sh", "-c", R"([ -x "$0" ] && exec "$0" "$@"; exec coord-agent "$@")", own_agent().string()};
}

void require_program(const std::string& program, std::string_view launcher) {
  for (const std::string& folder : split(env_value("PATH").value_or("/usr/bin:/bin"), ':')) {
    if (::access((fs::path(folder) / program).c_str(), X_OK) == 0) return;
  }
  throw Error("--launcher {} needs {}, which is not in PATH", launcher, program);
}

std::string_view without_program_name(std::string_view line) {
  for (const std::string_view prefix : {"coord-agent: ", "error: "}) {
    if (line.starts_with(prefix)) line.remove_prefix(prefix.size());
  }
  return line;
}

}  // namespace coord::launch
