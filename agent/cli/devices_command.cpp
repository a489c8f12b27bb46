#include "agent/cli/devices_command.hpp"

#include <algorithm>
#include <cstdio>

#include "agent/devices/inventory.hpp"
#include "agent/devices/machine.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::agent_commands {
namespace {

using devices::Gpu;
using devices::Inventory;

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_quote(text); }

template <class Number>
std::string json_or_null(const std::optional<Number>& number) {
  return number ? std::to_string(*number) : "null";
}

std::string json_of_gpu(const Gpu& gpu) {
  const Device& device = gpu.device;
  Strings sources;
  for (const std::string& source : gpu.sources) sources.push_back(json_quote(source));
  return fmt::format(
      R"({{{}, "vendor": "{}", "arch": {}, "model": {}, "pci": {}, "numa": {}, "memory_bytes": {}, "sources": [{}]}})",
      gpu.left_out.empty() ? fmt::format(R"("index": {})", device.index)
                           : R"("reason": )" + json_quote(gpu.left_out),
      name_of(device.vendor), json_or_null(device.arch), json_or_null(device.model), json_or_null(device.pci),
      json_or_null(device.numa), json_or_null(device.memory_bytes), join(sources, ", "));
}

void print_devices_as_json(const devices::Machine& machine) {
  const Inventory& inventory = machine.inventory();
  Strings offered;
  Strings left_out;
  for (const Gpu& gpu : inventory.gpus)
    (gpu.left_out.empty() ? offered : left_out).push_back("\n  " + json_of_gpu(gpu));
  fmt::print("{{\"devices\": [{}],\n \"left_out\": [{}],\n \"driver\": {}, \"confinement\": \"{}\"}}\n",
             join(offered, ","), join(left_out, ","), json_or_null(inventory.driver),
             machine.confinement_mode());
}

Strings row_of_gpu(const Gpu& gpu) {
  const Device& device = gpu.device;
  return {std::to_string(device.index),
          std::string(name_of(device.vendor)),
          device.arch,
          printable(device.model),
          device.pci,
          device.numa ? std::to_string(*device.numa) : "",
          device.memory_bytes ? format_bytes(*device.memory_bytes) : "",
          join(gpu.sources, ", ")};
}

void print_in_columns(const std::vector<Strings>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Strings& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const Strings& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}  ", row[column].empty() ? "-" : row[column], widths[column]);
    fmt::print("{}\n", trim(line));
  }
}

void print_devices_as_text(const devices::Machine& machine) {
  const Inventory& inventory = machine.inventory();
  std::vector<Strings> rows{{"GPU", "Vendor", "Arch", "Model", "PCI", "NUMA", "Memory", "Found by"}};
  for (const Gpu& gpu : inventory.gpus) {
    if (gpu.left_out.empty()) rows.push_back(row_of_gpu(gpu));
  }
  if (rows.size() > 1) print_in_columns(rows);
  for (const Gpu& gpu : inventory.gpus) {
    if (!gpu.left_out.empty())
      fmt::print("Left out: {} {}: {}\n", name_of(gpu.device.vendor), gpu.device.pci,
                 printable(gpu.left_out));
  }
  const Offer& offer = machine.offer();
  fmt::print("On offer: {}; {} and {}\n", describe_devices(offer.devices),
             counted(offer.gpu_slots(), "GPU slot"), counted(offer.cpu_slots, "CPU slot"));
  if (!inventory.driver.empty()) fmt::print("Driver: {}\n", printable(inventory.driver));
  fmt::print("Confinement: {}\n", machine.confinement_mode());
}

ExitCode show_devices(const cli::Arguments& arguments) {
  const devices::Machine machine(devices::take_inventory(arguments, own_environment()), arguments);
  for (const std::string& warning : machine.warnings())
    fmt::print(stderr, "warning: {}\n", printable(warning));
  if (arguments.flag("json")) {
    print_devices_as_json(machine);
  } else {
    print_devices_as_text(machine);
  }
  return ExitCode::success;
}

}  // namespace

cli::Command devices_command() {
  return {.name = "devices",
          .summary = "Show the GPUs that this machine offers, and those left out",
          .groups = {{"Output", {{"json", "", "Print JSON"}}}, cli::offer_options()},
          .examples = {"coord-agent devices", "coord-agent devices --arch 'gfx94*' --json",
                       "coord-agent devices --topology node7.xml"},
          .reads_environment = true,
          .run = show_devices};
}

}  // namespace coord::agent_commands
