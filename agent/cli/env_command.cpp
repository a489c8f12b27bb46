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

struct EnvOptions {
  int gpus = 1;
  cli::OfferOptions offer;

  cli::Table table() {
    const cli::Rows own{{"gpus", "N", "At most this many, free ones first (default: 1)", &gpus}};
    return cli::joined({{{"Options", own}}, offer.table()});
  }
};

ExitCode print_env(const cli::Arguments& arguments) {
  auto options = cli::parse<EnvOptions>(arguments);
  // The variables must be right by themselves: nothing here can hide a device's files.
  options.offer.confine = cli::Confine::by_env;
  devices::Machine machine(options.offer);
  const Lease lease = free_gpus(machine, options.gpus);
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
          .groups = cli::table_of<EnvOptions>(),
          .examples = {"coord-agent env --gpus 2"},
          .run = print_env};
}

}  // namespace coord::agent_commands
