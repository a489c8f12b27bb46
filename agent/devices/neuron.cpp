#include "agent/devices/neuron.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::devices {
namespace {

std::vector<int> core_ids(const nlohmann::json& chip) {
  if (chip.contains("neuroncore_ids")) return chip.at("neuroncore_ids").get<std::vector<int>>();
  // Older versions give only the count.
  const int count = chip.at("nc_count").get<std::uint8_t>();
  std::vector<int> ids(count);
  int next = chip.at("neuron_device").get<std::uint16_t>() * count;
  for (int& id : ids) id = next++;
  return ids;
}

void add_cores(const nlohmann::json& chip, Gpus& cores) {
  const std::string bdf = chip.value("bdf", "");
  const std::vector<int> ids = core_ids(chip);
  Gpu core{.device = {.vendor = Vendor::aws,
                      .model = "NeuronCore",
                      .pci = std::ranges::count(bdf, ':') == 1 ? "0000:" + bdf : bdf},
           .sources = {"neuron-ls"},
           .file = fmt::format("neuron{}", chip.at("neuron_device").get<int>()),
           .cores = parse_ranges(chip.value("cpu_affinity", "")).value_or(std::vector<int>{})};
  if (const auto numa = parse_integer(chip.value("numa_node", "")); numa >= 0)
    core.device.numa = static_cast<int>(*numa);
  for (const int id : ids) {
    if (chip.contains("memory_size"))
      core.device.memory_bytes = chip.at("memory_size").get<std::uint64_t>() / ids.size();
    core.ordinal = id;
    cores.push_back(core);
    ++core.unit;
  }
}

std::optional<std::string> find_neuron_ls() {
  for (const std::string& folder : split(env_value("PATH").value_or("") + ":/opt/aws/neuron/bin", ':')) {
    std::string program = folder + "/neuron-ls";
    if (!folder.empty() && access(program.c_str(), X_OK) == 0) return program;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Gpus> parse_neuron_ls(std::string_view json) {
  try {
    const auto chips = nlohmann::json::parse(json);
    if (!chips.is_array()) return std::nullopt;
    Gpus cores;
    for (const auto& chip : chips) add_cores(chip, cores);
    return cores;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

Gpus list_neuron_cores(Seconds limit, Strings& warnings) {
  const auto program = find_neuron_ls();
  if (!program) return {};
  std::string trouble;
  try {
    const Captured result = capture({.command = {*program, "--json-output"}}, limit);
    if (auto cores = parse_neuron_ls(result.out); cores && result.ok()) return *cores;
    trouble = !result.status ? "it gave no answer in " + format_duration(limit)
              : result.ok()  ? "its output is not a JSON list of devices"
                             : "it " + result.status->describe();
  } catch (const Error& error) {
    trouble = error.what();
  }
  warnings.push_back(fmt::format("{} shows no Neuron core: {}", *program, trouble));
  return {};
}

}  // namespace coord::devices
