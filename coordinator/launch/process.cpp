#include "coordinator/launch/process.hpp"

#include <unistd.h>

#include "common/cli/agent_options.hpp"

namespace coord::launch {
namespace {

constexpr std::size_t longest_line = 2000;
constexpr std::size_t most_unread = std::size_t{1} << 20U;

// The guard waits on descriptor 3 for a line that dismisses it. If the pipe just closes, coord has died: the
// agents get a moment to end by themselves, and then the guard's own process group is ended.
constexpr auto guard_script =
    R"((read -r _ <&3 || { sleep 2; kill -s TERM 0; }) >/dev/null 2>&1 & exec "$@" 3<&-)";

/// This process's environment, without the variables that an agent would read as its own options.
Environment agent_environment() {
  Environment environment = own_environment();
  for (const cli::Option& option : cli::rows_in(cli::table_of<cli::ServeOptions>()))
    environment.erase(option.variable());
  return environment;
}

}  // namespace

Process::Process(const ProcessOptions& options) : child_(child_options(options)) {
  input_.reader.close();
  output_.writer.close();
  set_nonblocking(output_.reader.get());
}

Process::~Process() {
  // The reading end is still open here too, so this cannot raise SIGPIPE.
  if (lifeline_) write_all(lifeline_->writer.get(), "\n");
}

ChildOptions Process::child_options(const ProcessOptions& options) {
  write_all(input_.writer.get(), options.input);
  ChildOptions child{.command = options.command,
                     .env = agent_environment(),
                     .fds = {{STDIN_FILENO, input_.reader.get()},
                             {STDOUT_FILENO, output_.writer.get()},
                             {STDERR_FILENO, output_.writer.get()}}};
  for (const std::string& name : options.unset) child.env->erase(name);
  if (options.guarded) {
    child.fds[3] = lifeline_.emplace().reader.get();
    child.command.insert(child.command.begin(), {"/bin/sh", "-c", guard_script, "coord-guard"});
  }
  return child;
}

void Process::add_descriptors(std::vector<int>& descriptors) const {
  if (ended_) return;
  if (output_.reader) descriptors.push_back(output_.reader.get());
  if (child_.exit_fd() >= 0) descriptors.push_back(child_.exit_fd());
}

Process::Progress Process::take_progress() {
  if (ended_) return {};
  const bool was_open = static_cast<bool>(output_.reader);
  read_output();
  // Without a descriptor for the exit, the end of the output is the only sign that it is near.
  const bool exit_is_near = was_open && !output_.reader && child_.exit_fd() < 0;
  const auto status = child_.wait(Seconds(exit_is_near ? 0.2 : 0));
  if (status) {
    ended_ = true;
    read_output();
    unread_ += '\n';
  }
  return {.lines = take_lines(), .status = status};
}

void Process::read_output() {
  while (output_.reader && unread_.size() < most_unread) {
    const ReadStatus status = read_some(output_.reader.get(), unread_);
    if (status == ReadStatus::would_block) return;
    if (status == ReadStatus::closed) output_.reader.close();
  }
  if (unread_.size() >= most_unread) unread_ += '\n';
}

Strings Process::take_lines() {
  const std::size_t whole = unread_.rfind('\n') + 1;  // 0 if there is none.
  Strings lines;
  for (const std::string& line : split_lines(std::string_view(unread_).substr(0, whole))) {
    const std::string_view text = trim(line).substr(0, longest_line);
    if (!text.empty()) lines.push_back(printable(valid_utf8(text)));
  }
  unread_.erase(0, whole);
  return lines;
}

}  // namespace coord::launch
