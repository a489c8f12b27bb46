#include <csignal>

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/child.hpp"
#include "common/base/signals.hpp"
#include "common/junit/reader.hpp"
#include "coordinator/repro/recipe.hpp"

namespace coord::repro {
namespace {

struct EmbeddedScript {
  std::string_view name;
  std::string_view text;
};
constexpr EmbeddedScript scripts[] = {
#include "repro_python.inc"
};

std::optional<int> free_port() {
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, size) != 0 || ::getsockname(socket.get(), generic, &size) != 0)
    return std::nullopt;
  return ntohs(address.sin_port);
}

Environment worker_environment(const Recipe& recipe, const Here& here) {
  Environment env = here.env;
  apply_changes({{"COORD_NODE", host_name()}, {"COORD_SLOT", "0"}, {"TMPDIR", here.tmp}}, env);
  if (const auto port = free_port()) env.try_emplace("MASTER_PORT", std::to_string(*port));
  apply_changes(recipe.env, env);
  return env;
}

/// The ids go by file: there may be more than a command line holds.
Strings selecting_command(const Recipe::Selected& selected, const fs::path& folder) {
  for (const EmbeddedScript& script : scripts) write_file(folder / script.name, script.text);
  Strings quoted;
  for (const std::string& id : selected.ids) quoted.push_back(json_quote(id));
  write_file(folder / "ids.json", "[" + join(quoted, ",") + "]");
  Strings command = selected.python;
  command.insert(command.end(), {folder / "select_tests.py", folder / "ids.json"});
  command.insert(command.end(), selected.arguments.begin(), selected.arguments.end());
  return command;
}

/// Ctrl-C and Ctrl-\ reach the child from the terminal, and a debugger there may well survive them.
ExitStatus run_to_end(const Strings& command, const fs::path& cwd, const Environment& env,
                      SignalPipe& signals) {
  Child child({.command = command,
               .env = env,
               .cwd = cwd,
               .fds = {{STDIN_FILENO, STDIN_FILENO}},
               .session = Session::shared});
  while (true) {
    if (const auto status = child.wait(Seconds(0))) return *status;
    pollfd waiting{.fd = signals.fd(), .events = POLLIN};
    ::poll(&waiting, 1, -1);
    while (const auto number = signals.take()) {
      if (*number == SIGTERM || *number == SIGHUP) child.signal(*number);
    }
  }
}

/// As in a run, a red case fails a command that exits 0.
bool reports_red(const fs::path& path) {
  if (!fs::exists(path)) return false;
  bool red = false;
  for (const junit::Suite& suite : junit::read_report(path).suites) {
    for (const junit::Case& entry : suite.cases) {
      if (!is_red(entry.result.outcome)) continue;
      red = true;
      fmt::print(stderr, "coord: {} failed: {}\n", printable(entry.test.id),
                 printable(first_line(entry.result.message)));
    }
  }
  return red;
}

}  // namespace

ExitCode run_in_foreground(const Recipe& recipe, const Here& here) {
  constexpr int program_not_found = 127;
  if (!fs::is_directory(recipe.cwd))
    throw Error("there is no folder {}. Name the checkout with --workdir", recipe.cwd.string());
  SignalPipe signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  const TempFolder folder("coord-repro");
  const Environment env = worker_environment(recipe, here);
  make_folders(here.tmp);
  for (const Strings& step : recipe.setup) {
    const ExitStatus status = run_to_end(step, recipe.cwd, env, signals);
    if (!status.ok()) throw Error("the setup command `{}` {}", shell_join(step), status.describe());
  }
  const Strings command = recipe.selected ? selecting_command(*recipe.selected, folder.path()) : recipe.plain;
  const ExitStatus status = run_to_end(command, recipe.cwd, env, signals);
  if (status.ok()) return reports_red(here.junit()) ? ExitCode::tests_failed : ExitCode::success;
  if (status.code() == program_not_found)
    throw Error("{}, or a program that it starts, is not on this machine. See --python", command.front());
  if (status.signal() == SIGINT) return ExitCode::interrupted;
  if (status.signal() == SIGTERM) return ExitCode::terminated;
  if (status.signal()) fmt::print(stderr, "coord: the test's process {}\n", status.describe());
  return ExitCode::tests_failed;
}

}  // namespace coord::repro
