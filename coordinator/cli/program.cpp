#include "coordinator/cli/program.hpp"

#include "coordinator/cli/bisect_command.hpp"
#include "coordinator/cli/cluster_command.hpp"
#include "coordinator/cli/doctor_command.hpp"
#include "coordinator/cli/history_command.hpp"
#include "coordinator/cli/init_command.hpp"
#include "coordinator/cli/merge_command.hpp"
#include "coordinator/cli/plan_command.hpp"
#include "coordinator/cli/report_command.hpp"
#include "coordinator/cli/repro_command.hpp"
#include "coordinator/cli/run_command.hpp"
#include "coordinator/cli/status_command.hpp"

namespace coord::commands {

cli::Command program() {
  return {
      .name = "coord",
      .summary = "Runs a test suite across the GPUs of many machines, and writes one report",
      .examples = {"coord run                 on this machine", "coord run --nodes 4       on four agents",
                   "coord run --help          every option of a command"},
      .commands = {run_command(), list_command(), plan_command(), status_command(), resume_command(),
                   repro_command(), bisect_command(), report_command(), merge_command(), history_command(),
                   nodes_command(), doctor_command(), init_command(), keygen_command()}};
}

}  // namespace coord::commands
