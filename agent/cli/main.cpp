#include "agent/cli/program.hpp"
#include "agent/devices/probe.hpp"
#include "agent/devices/reset_listener.hpp"
#include "agent/jobs/ranks/rank_command.hpp"
#include "agent/jobs/worker.hpp"
#include "agent/process/supervisor.hpp"
#include "agent/runners/native/rank.hpp"
#include "agent/runners/native/worker.hpp"

int main(int argc, char** argv) {
  using namespace coord;
  // The agent starts its own program again for these roles, so that one file is all there is to install.
  const std::string_view role = argc > 1 ? argv[1] : "";
  if (role == process::supervisor_role) return process::supervisor_main({argv + 2, argv + argc});
  if (role == jobs::native_role) return runners::native_worker_main();
  if (role == jobs::ranks::rank_role && argc > 2) return runners::native_rank_main(argv[2]);
  if (role == devices::probe_role) return devices::probe_main();
  if (role == devices::reset_listener_role) return devices::reset_listener_main();
  return cli::run_program(agent_commands::program(), argc, argv);
}
