#include "agent/cli/env_command.hpp"

#include <algorithm>

#include "agent/devices/machine.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::agent_commands {
namespace {

/// Up to `wanted` GPUs, those that nobody else is using first.
Lease free_gpus(devices::Machine& machine, std::size_t wanted) {
  Lease lease;
  for (const Device& device : machine.offer().devices) lease.devices.push_back(device.index);
  if (wanted > 0 && wanted < lease.devices.size()) {
    std::ranges::stable_partition(
        lease.devices, [&](int device) { return machine.health(device).health == msg::Health::ready; });
  }
  lease.devices.resize(std::min(wanted, lease.devices.size()));
  std::ranges::sort(lease.devices);
  lease.slot = lease.devices.empty() ? machine.offer().gpu_slots()
                                     : lease.devices.front() * machine.offer().slots_per_gpu;
  return lease;
}

ExitCode print_env(cli::Arguments arguments) {
  // The variables must be right by themselves: nothing here can hide a device's files.
  arguments.options["confine"] = {{"env"}, "--confine"};
  devices::Machine machine(arguments);
  const Lease lease = free_gpus(machine, arguments.number("gpus").value_or(1));
  Strings indices;
  for (const int device : lease.devices) indices.push_back(std::to_string(device));
  EnvChanges changes = machine.visibility(lease);
  changes["COORD_GPUS"] = join(indices, ",");
  if (!env_value("OMP_NUM_THREADS")) changes["OMP_NUM_THREADS"] = std::to_string(machine.threads(lease));
  for (const auto& [name, value] : changes) fmt::print("{}{}\n", name, value ? "=" + *value : "");
  return ExitCode::success;
}

}  // namespace

cli::Command env_command() {
  return {.name = "env",
          .summary = "Print the variables that limit a process to some GPUs; a name alone is to be unset",
          .groups = {{"Options", {{"gpus", "N", "At most this many, free ones first (default: 1)"}}},
                     cli::offer_options()},
          .examples = {"coord-agent env --gpus 2"},
          .run = print_env};
}

}  // namespace coord::agent_commands
