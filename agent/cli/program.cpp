#include "agent/cli/program.hpp"

#include <algorithm>
#include <array>
#include <csignal>

#include <sys/resource.h>
#include <unistd.h>

#include "agent/cli/devices_command.hpp"
#include "agent/cli/env_command.hpp"
#include "agent/cli/restart.hpp"
#include "agent/process/descendants.hpp"
#include "agent/serve/agent.hpp"
#include "common/base/glob.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::agent_commands {
namespace {

/// Byte by byte, since what follows the line is not ours to take.
std::string read_key_line() {
  constexpr std::size_t longest = 4096;
  std::string line;
  for (char byte = 0; line.size() < longest && ::read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';)
    line += byte;
  return line;
}

wire::ClusterKey load_key(const std::optional<std::string>& given) {
  if (given == "-") return wire::ClusterKey::parse(read_key_line(), "standard input");
  const fs::path file = given ? fs::path(*given) : wire::default_key_file();
  wire::ClusterKey key = wire::ClusterKey::load(file);
  if (const auto exposure = wire::key_exposure(file)) serve::complain("warning: " + *exposure);
  return key;
}

/// What srun and mpirun tell a task about its place among the others. MPI, JAX and Lightning would take a
/// test for that rank, and wait for the rest. The variables of the job and the node stay.
bool describes_a_rank(const std::string& name) {
  constexpr std::array patterns{"SLURM_PROCID",
                                "SLURM_LOCALID",
                                "SLURM_NODEID",
                                "SLURM_GTIDS",
                                "SLURM_NPROCS",
                                "SLURM_NTASKS*",
                                "SLURM_TASK*",
                                "SLURM_STEP*",
                                "SLURM_SRUN_COMM_*",
                                "SLURM_MPI_TYPE",
                                "SLURM_CPU_BIND*",
                                "SLURM_PMI*",
                                "PMI_*",
                                "PMIX_*",
                                "OMPI_COMM_WORLD_*",
                                "OMPI_UNIVERSE_SIZE",
                                "MPI_LOCAL*",
                                "MV2_COMM_WORLD_*"};
  return name != "SLURM_STEP_GPUS" && !name.starts_with("PMIX_MCA_") &&
         std::ranges::any_of(patterns, [&](const char* pattern) { return wildcard_matches(pattern, name); });
}

/// The agent's own options are not for its workers: one of them may name the key, and a test may start an
/// agent.
Environment environment_for_workers() {
  Environment env = own_environment();
  std::erase_if(env, [](const auto& variable) { return describes_a_rank(variable.first); });
  for (const cli::Option& option : cli::rows_in(program().groups)) env.erase(option.variable());
  return env;
}

/// No further than the slots need, since workers inherit the limit.
void raise_file_limit(int slots) {
  constexpr rlim_t per_slot = 16;
  constexpr rlim_t for_the_rest = 512;  // Half of it for the lines to the runs that wait.
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::clamp(per_slot * slots + for_the_rest, limit.rlim_cur, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// As under nohup.
bool is_ignored(int signal) {
  struct sigaction action {};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// Nothing if it has drained, and is to start again.
std::optional<ExitCode> serve_until_stopped(const cli::ServeOptions& options) {
  std::vector<wire::Address> addresses;
  for (const std::string& text : options.connect) addresses.push_back(wire::Address::parse(text));
  if (addresses.empty()) throw Error("name the coordinator with --connect HOST[:PORT], or see --help");
  process::fork_if_init();
  std::optional<wire::ClusterKey> key;
  if (std::ranges::any_of(addresses, &wire::Address::is_tcp)) key = load_key(options.key);

  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, no exit status could be had.
  // A shell ignores these for what it runs in the background, and tests would inherit that.
  for (const int signal : {SIGINT, SIGQUIT}) std::signal(signal, SIG_DFL);
  SignalPipe signals{SIGTERM, SIGINT, SIGHUP};
  devices::Machine machine(options.offer);
  for (const std::string& warning : machine.warnings()) serve::complain("warning: " + warning);
  raise_file_limit(machine.offer().slots());

  serve::AgentContext context{.machine = machine, .env = environment_for_workers()};
  if (options.workdir) context.workdir = fs::absolute(*options.workdir);
  // --once alone is a user's, whose agent must not be taken by a run that starts its own.
  const bool is_launched = options.once && (options.until_eof || options.key == "-");
  wire::AgentLink link(addresses, std::move(key), is_launched);
  serve::AgentOptions own{.name = options.name.value_or(host_name()),
                          .once = options.once,
                          .until_eof = options.until_eof,
                          .quiet = options.quiet,
                          .give_up_at = monotonic_now() + options.connect_timeout,
                          .ends_with_terminal = serve::has_terminal() && !is_ignored(SIGHUP)};
  serve::Agent agent(std::move(own), context, link, signals);
  const ExitCode code = agent.serve();
  // A key from standard input cannot be read a second time.
  return agent.has_drained() && !options.once && options.key != "-" ? std::nullopt : std::optional(code);
}

ExitCode serve_runs(const cli::Arguments& arguments) {
  const Restart restart;
  if (const auto code = serve_until_stopped(cli::parse<cli::ServeOptions>(arguments))) return *code;
  restart.run();
  return ExitCode::incomplete;
}

}  // namespace

cli::Command program() {
  return {.name = "coord-agent",
          .summary = "Runs tests on this machine's GPUs and cores for a coordinator",
          .groups = cli::table_of<cli::ServeOptions>(),
          .examples = {"coord-agent --connect head-node --key cluster.key.agent",
                       "coord-agent --connect head-node:7464 --devices 0-3 --once", "coord-agent devices"},
          .reads_environment = true,
          .run = serve_runs,
          .commands = {devices_command(), env_command()}};
}

}  // namespace coord::agent_commands
