#include "agent/devices/gpu.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace coord::devices {
namespace {

struct Chip {
  Vendor vendor;
  unsigned first_id;
  unsigned last_id;
  const char* arch;
  const char* model;
};

// For when no driver can be asked. The first match counts, so models stand before their families.
constexpr Chip known_chips[] = {
    {Vendor::amd, 0x6860, 0x6860, "gfx900", "Instinct MI25"},
    {Vendor::amd, 0x6860, 0x687f, "gfx900", "Vega 10"},
    {Vendor::amd, 0x66a0, 0x66af, "gfx906", "Vega 20"},
    {Vendor::amd, 0x7388, 0x738e, "gfx908", "Instinct MI100"},
    {Vendor::amd, 0x73a0, 0x73bf, "gfx1030", "Navi 21"},
    {Vendor::amd, 0x7408, 0x7408, "gfx90a", "Instinct MI250X"},
    {Vendor::amd, 0x740c, 0x740c, "gfx90a", "Instinct MI250"},
    {Vendor::amd, 0x740f, 0x740f, "gfx90a", "Instinct MI210"},
    {Vendor::amd, 0x7448, 0x744c, "gfx1100", "Navi 31"},
    {Vendor::amd, 0x74a0, 0x74a0, "gfx942", "Instinct MI300A"},
    {Vendor::amd, 0x74a1, 0x74a1, "gfx942", "Instinct MI300X"},
    {Vendor::amd, 0x74a2, 0x74a2, "gfx942", "Instinct MI308X"},
    {Vendor::amd, 0x74a5, 0x74a5, "gfx942", "Instinct MI325X"},
    {Vendor::amd, 0x74a0, 0x74bf, "gfx942", "Instinct MI300 series"},
    {Vendor::amd, 0x75a0, 0x75a3, "gfx950", "Instinct MI350 series"},
    {Vendor::nvidia, 0x06c0, 0x06df, "sm_20", "GF100"},
    {Vendor::nvidia, 0x15f0, 0x15ff, "sm_60", "Tesla P100"},
    {Vendor::nvidia, 0x1b00, 0x1d7f, "sm_61", "GP10x"},
    {Vendor::nvidia, 0x1db0, 0x1db8, "sm_70", "Tesla V100"},
    {Vendor::nvidia, 0x1eb8, 0x1eb8, "sm_75", "Tesla T4"},
    {Vendor::nvidia, 0x1e00, 0x1fff, "sm_75", "TU10x"},
    {Vendor::nvidia, 0x20b0, 0x20b5, "sm_80", "A100"},
    {Vendor::nvidia, 0x2080, 0x20ff, "sm_80", "GA100"},
    {Vendor::nvidia, 0x2200, 0x22ff, "sm_86", "GA102"},
    {Vendor::nvidia, 0x2330, 0x2331, "sm_90", "H100"},
    {Vendor::nvidia, 0x2335, 0x2335, "sm_90", "H200"},
    {Vendor::nvidia, 0x2342, 0x2342, "sm_90", "GH200"},
    {Vendor::nvidia, 0x2348, 0x2348, "sm_90", "GH200"},
    {Vendor::nvidia, 0x2300, 0x237f, "sm_90", "GH100"},
    {Vendor::nvidia, 0x2400, 0x25ff, "sm_86", "GA10x"},
    {Vendor::nvidia, 0x2680, 0x28ff, "sm_89", "AD10x"},
    {Vendor::nvidia, 0x2900, 0x297f, "sm_100", "GB100"},
    {Vendor::intel, 0x0bd5, 0x0bd6, "pvc", "Data Center GPU Max 1550"},
    {Vendor::intel, 0x0bd0, 0x0bdb, "pvc", "Data Center GPU Max"},
};

// KFD has no property that marks these.
constexpr std::string_view integrated_architectures[] = {
    "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1037", "gfx1103", "gfx115"};
// GB10 and the Jetsons.
constexpr std::string_view unified_architectures[] = {"sm_72", "sm_87", "sm_110", "sm_121"};
constexpr std::string_view unified_models[] = {"MI300A", "GH200", "GB200", "GB300"};

template <class Fact>
void fill_if_empty(Fact& fact, const Fact& other) {
  if (fact == Fact{}) fact = other;
}

}  // namespace

std::string pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

void name_chip(unsigned chip, Device& device) {
  for (const Chip& known : known_chips) {
    if (known.vendor != device.vendor || chip < known.first_id || chip > known.last_id) continue;
    fill_if_empty<std::string>(device.arch, known.arch);
    fill_if_empty<std::string>(device.model, known.model);
    return;
  }
}

void classify(Gpu& gpu) {
  const auto names_any = [](const std::string& text, const auto& names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return contains(text, name); });
  };
  if (gpu.device.vendor == Vendor::aws) gpu.device.shareable = false;
  if (names_any(gpu.device.arch, integrated_architectures)) gpu.integrated = true;
  if (gpu.integrated || names_any(gpu.device.arch, unified_architectures) ||
      names_any(gpu.device.model, unified_models)) {
    gpu.shared_memory = true;
  }
}

void add_facts(const Gpu& other, Gpu& gpu) {
  fill_if_empty(gpu.device.arch, other.device.arch);
  fill_if_empty(gpu.device.model, other.device.model);
  fill_if_empty(gpu.device.numa, other.device.numa);
  fill_if_empty(gpu.device.memory_bytes, other.device.memory_bytes);
  gpu.device.shareable = gpu.device.shareable && other.device.shareable;
  fill_if_empty(gpu.uuid, other.uuid);
  fill_if_empty(gpu.file, other.file);
  fill_if_empty(gpu.display_files, other.display_files);
  fill_if_empty(gpu.cores, other.cores);
  if (!gpu.sensor) gpu.sensor = other.sensor;
  gpu.sources.insert(gpu.sources.end(), other.sources.begin(), other.sources.end());
}

const Gpu* find_at(const Gpus& gpus, const std::string& pci) {
  const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.device.pci == pci; });
  return found == gpus.end() ? nullptr : &*found;
}

}  // namespace coord::devices
