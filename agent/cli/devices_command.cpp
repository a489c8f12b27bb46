#include "agent/cli/devices_command.hpp"

#include <algorithm>
#include <cstdio>

#include "agent/devices/inventory.hpp"
#include "agent/devices/machine.hpp"
#include "common/base/json.hpp"
#include "common/cli/agent_options.hpp"

namespace coord::agent_commands {
namespace {

using devices::Gpu;
using devices::Inventory;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(valid_utf8(text)); }

template <class Number>
Json or_null(const std::optional<Number>& number) {
  return number ? Json(*number) : Json();
}

Json json_of_gpu(const Gpu& gpu) {
  const Device& device = gpu.device;
  Json json = gpu.left_out.empty() ? Json{{"index", device.index}} : Json{{"reason", or_null(gpu.left_out)}};
  json.update(Json{{"vendor", name_of(device.vendor)},
                   {"arch", or_null(device.arch)},
                   {"model", or_null(device.model)},
                   {"pci", or_null(device.pci)},
                   {"numa", or_null(device.numa)},
                   {"memory_bytes", or_null(device.memory_bytes)},
                   {"sources", gpu.sources}});
  if (!gpu.fault.empty()) json["fault"] = or_null(gpu.fault);
  return json;
}

void print_devices_as_json(const devices::Machine& machine) {
  Json json{{"devices", Json::array()},
            {"left_out", Json::array()},
            {"driver", or_null(machine.driver())},
            {"confinement", machine.confinement_mode()}};
  for (const Gpu& gpu : machine.inventory().gpus)
    json[gpu.left_out.empty() ? "devices" : "left_out"].push_back(json_of_gpu(gpu));
  fmt::print("{}", pretty_json(json));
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
    if (!gpu.left_out.empty()) {
      fmt::print("Left out: {} {}: {}\n", name_of(gpu.device.vendor), gpu.device.pci,
                 printable(gpu.left_out));
    } else if (!gpu.fault.empty()) {
      fmt::print("Out of service: GPU {}: {}\n", gpu.device.index, printable(gpu.fault));
    }
  }
  const Offer& offer = machine.offer();
  fmt::print("On offer: {}; {} and {}\n", describe_devices(offer.devices),
             (offer.packs_gpus ? "up to " : "") + counted(offer.gpu_slots(), "GPU slot"),
             counted(offer.cpu_slots, "CPU slot"));
  if (!inventory.driver.empty()) fmt::print("Driver: {}\n", printable(inventory.driver));
  fmt::print("Confinement: {}\n", machine.confinement_mode());
}

struct DevicesOptions {
  bool json = false;
  cli::OfferOptions offer;

  cli::Table table() {
    return cli::joined({{{"Output", {{"json", "", "Print JSON", &json}}}}, offer.table()});
  }
};

ExitCode show_devices(const cli::Arguments& arguments) {
  const auto options = cli::parse<DevicesOptions>(arguments);
  const devices::Machine machine(devices::take_inventory(options.offer, own_environment()), options.offer);
  for (const std::string& warning : machine.warnings())
    fmt::print(stderr, "warning: {}\n", printable(warning));
  if (options.json) {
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
          .groups = cli::table_of<DevicesOptions>(),
          .examples = {"coord-agent devices", "coord-agent devices --arch 'gfx94*' --json",
                       "coord-agent devices --topology node7.xml"},
          .reads_environment = true,
          .run = show_devices};
}

}  // namespace coord::agent_commands
