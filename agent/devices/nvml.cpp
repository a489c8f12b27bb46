#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "agent/devices/library.hpp"

namespace coord::devices {
namespace {

template <class Signature, class... Device>
std::string nvml_text(const Library& library, Symbol<Signature> symbol, Device... device) {
  std::array<char, 97> text{};
  return library.ok(symbol, device..., text.data(), text.size() - 1) ? text.data() : "";
}

/// `unit` is a MIG instance of `card`, or the card itself.
Reading read_nvml(const Library& library, Handle card, Handle unit) {
  Reading reading;
  nvml::Memory memory{};
  std::uint64_t errors = 0;
  const int memory_status = library.call(nvml::memory, unit, &memory);
  const int ecc_status =
      library.call(nvml::ecc_count, card, nvml::uncorrected, nvml::since_driver_load, &errors);
  if (memory_status == 0) reading.used_bytes = memory.used;
  if (ecc_status == 0) reading.uncorrectable_errors = errors;
  if (nvml::Utilization busy{}; library.ok(nvml::utilization, unit, &busy)) reading.busy_percent = busy.gpu;
  for (const int status : {memory_status, ecc_status}) {
    if (status == nvml::gpu_is_lost) reading.fault = "the driver has lost it";
    if (status == nvml::reset_required) reading.fault = "the driver says that it needs a reset";
  }
  return reading;
}

void describe_unit(Library& library, Handle card, Handle unit, Gpu& gpu) {
  gpu.uuid = nvml_text(library, nvml::uuid, unit);
  gpu.device.model = nvml_text(library, nvml::name, unit);
  if (nvml::Memory memory{}; library.ok(nvml::memory, unit, &memory)) gpu.device.memory_bytes = memory.total;
  gpu.sensor = library.sensor([=](const Library& loaded) { return read_nvml(loaded, card, unit); });
}

Gpus mig_instances(Library& library, Handle card, const Gpu& whole) {
  Gpus instances;
  unsigned limit = 0;
  library.call(nvml::mig_limit, card, &limit);
  for (unsigned index = 0; index < limit; ++index) {
    Handle unit = nullptr;
    if (!library.ok(nvml::mig_handle, card, index, &unit)) continue;
    Gpu& instance = instances.emplace_back(whole);
    instance.unit = static_cast<int>(index);
    instance.card_uuid = whole.uuid;
    describe_unit(library, card, unit, instance);
  }
  return instances;
}

/// The card or its MIG instances. Empty if it does not answer.
Gpus nvml_card(Library& library, Handle card) {
  nvml::Pci pci{};
  if (!library.ok(nvml::pci, card, &pci)) return {};
  Gpu gpu{.device = {.vendor = Vendor::nvidia, .pci = pci_address(pci.domain, pci.bus, pci.device)},
          .sources = {"nvml"}};
  if (int major = 0, minor = 0; library.ok(nvml::capability, card, &major, &minor))
    gpu.device.arch = fmt::format("sm_{}{}", major, minor);
  if (unsigned minor = 0; library.ok(nvml::minor_number, card, &minor))
    gpu.file = fmt::format("nvidia{}", minor);
  // Only a GPU that is itself a NUMA node answers this, and the system then keeps pages there.
  if (unsigned node = 0; library.ok(nvml::numa_node, card, &node)) gpu.shared_memory = true;
  if (int mode = 0; library.ok(nvml::compute_mode, card, &mode))
    gpu.device.shareable = mode == nvml::any_processes;
  describe_unit(library, card, card, gpu);
  name_chip(pci.id >> 16, gpu.device);
  if (Gpus instances = mig_instances(library, card, gpu); !instances.empty()) return instances;
  if (unsigned now = 0, pending = 0; library.ok(nvml::mig_mode, card, &now, &pending) && now != 0) {
    gpu.left_out = "MIG is on, and it has no instance";
    gpu.broken = true;
  }
  return {gpu};
}

std::optional<Listing> list_nvml(Library& library) {
  unsigned count = 0;
  if (!library.ok(nvml::init) || !library.ok(nvml::count, &count)) return std::nullopt;
  Listing listing{.driver = nvml_text(library, nvml::driver_version)};
  // With MIG or a broken card, CUDA's numbers cannot be foretold.
  bool numbers_hold = true;
  for (unsigned index = 0; index < count; ++index) {
    Handle card = nullptr;
    const int status = library.call(nvml::handle, index, &card);
    if (status == nvml::no_permission) continue;
    const Gpus units = status == 0 ? nvml_card(library, card) : Gpus{};
    if (units.empty() || !units.front().card_uuid.empty() || !units.front().left_out.empty())
      numbers_hold = false;
    listing.gpus.insert(listing.gpus.end(), units.begin(), units.end());
  }
  if (listing.gpus.empty() && !numbers_hold) return std::nullopt;
  for (Gpu& gpu : listing.gpus) gpu.by_uuid = !numbers_hold && !gpu.uuid.empty();
  return listing;
}

}  // namespace

std::optional<Listing> consult_nvml(Seconds limit, Strings& warnings) {
  return Library::consult({nvml::file}, list_nvml, limit, warnings);
}

}  // namespace coord::devices
