#include "coordinator/launch/starter.hpp"

#include <unistd.h>

namespace coord::launch {

void Starter::take_events(std::vector<LaunchEvent>& news) {
  const Process::Progress progress = process_.take_progress();
  for (const std::string& line : progress.lines) on_line(line, news);
  if (progress.status) on_exit(*progress.status, news);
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
