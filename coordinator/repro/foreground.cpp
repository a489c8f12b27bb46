#include "coordinator/repro/foreground.hpp"

#include <csignal>
#include <list>

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/child.hpp"
#include "common/base/digest.hpp"
#include "common/base/signals.hpp"
#include "common/junit/reader.hpp"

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

struct Process {
  Strings command;
  const JobStart& start;
};

/// Returns the first bad status, if there is one. The others then have a moment to end by themselves, since
/// they may be waiting for that process. Ctrl-C and Ctrl-\ reach them from the terminal, and a debugger there
/// may well survive them.
ExitStatus run_to_end(const std::vector<Process>& processes, SignalPipe& signals) {
  constexpr Seconds grace{3};
  std::list<Child> children;
  for (const auto& [command, start] : processes) {
    ChildOptions options{.command = command, .env = start.env, .cwd = start.cwd, .session = Session::shared};
    if (children.empty()) options.fds = {{STDIN_FILENO, STDIN_FILENO}};
    children.emplace_back(options);
  }
  ExitStatus first_bad;
  Seconds stop_at = never;
  while (true) {
    children.remove_if([&](Child& child) {
      const auto status = child.wait(Seconds(0));
      if (status && !status->ok() && first_bad.ok()) {
        first_bad = *status;
        stop_at = monotonic_now() + grace;
      }
      return status.has_value();
    });
    if (children.empty()) return first_bad;
    pollfd waiting{.fd = signals.fd(), .events = POLLIN};
    if (::poll(&waiting, 1, poll_timeout(stop_at - monotonic_now())) == 0) {
      for (const Child& child : children) child.signal(SIGTERM);
      stop_at = never;
    }
    while (const auto number = signals.take()) {
      for (const Child& child : children) {
        if (*number == SIGTERM || *number == SIGHUP) child.signal(*number);
      }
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

JobPlace place_here(const Target& target, const fs::path& base, const fs::path& tmp, Gpus gpus) {
  JobPlace place{.root = fs::weakly_canonical(base / target.setup.root),
                 .tmp = tmp,
                 .junit = tmp / "junit.xml",
                 .gpus = gpus.count,
                 .gpu_workers = target.lease ? target.lease->gpu_workers : 1,
                 .inherited = own_environment(),
                 .fixed = std::move(gpus.env)};
  if (const auto threads = place.fixed.extract("OMP_NUM_THREADS"))
    place.defaults[threads.key()] = threads.mapped().value_or("");
  if (const auto port = free_port()) place.defaults["MASTER_PORT"] = std::to_string(*port);
  place.fixed["COORD_NODE"] = host_name();
  place.fixed["COORD_SLOT"] = "0";
  place.fixed["TMPDIR"] = tmp.string();
  return place;
}

Strings selecting_command(const Invocation& invocation, const fs::path& folder) {
  make_folders(folder);
  for (const EmbeddedScript& script : scripts) write_file(folder / script.name, script.text);
  // The ids go by file: there may be more than a command line holds.
  Strings quoted;
  for (const std::string& id : invocation.selected->ids) quoted.push_back(json_quote(id));
  const std::string ids = "[" + join(quoted, ",") + "]";
  const fs::path ids_file = folder / fmt::format("ids-{}.json", digest_of(ids).substr(0, 8));
  write_file(ids_file, ids);
  Strings command = invocation.start.wrapper;
  command.insert(command.end(), invocation.start.python.begin(), invocation.start.python.end());
  command.insert(command.end(),
                 {folder / "select_tests.py", ids_file, invocation.selected->is_script ? "script" : "pytest",
                  invocation.start.file});
  command.insert(command.end(), invocation.start.args.begin(), invocation.start.args.end());
  return command;
}

ExitCode run_in_foreground(const std::vector<Invocation>& invocations) {
  constexpr int program_not_found = 127;
  SignalPipe signals({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  const TempFolder folder("coord-repro");
  std::vector<Process> processes;
  for (const Invocation& invocation : invocations) {
    const JobStart& start = invocation.start;
    if (!fs::is_directory(start.cwd))
      throw Error("there is no folder {}. Name the checkout with --workdir", start.cwd.string());
    make_folders(invocation.tmp);
    for (const Strings& step : start.setup) {
      const ExitStatus status = run_to_end({{step, start}}, signals);
      if (!status.ok()) throw Error("the setup command `{}` {}", shell_join(step), status.describe());
    }
    processes.push_back(
        {invocation.selected ? selecting_command(invocation, folder.path()) : start.command, start});
  }
  const ExitStatus status = run_to_end(processes, signals);
  if (status.ok())
    return std::ranges::any_of(invocations, reports_red, &Invocation::junit) ? ExitCode::tests_failed
                                                                             : ExitCode::success;
  if (status.code() == program_not_found)
    throw Error("{}, or a program that it starts, is not on this machine. See --python",
                processes.front().command.front());
  if (status.signal() == SIGINT) return ExitCode::interrupted;
  if (status.signal() == SIGTERM) return ExitCode::terminated;
  if (status.signal()) fmt::print(stderr, "coord: the test's process {}\n", status.describe());
  return ExitCode::tests_failed;
}

}  // namespace coord::repro
