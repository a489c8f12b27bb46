#include "agent/devices/pci.hpp"

#include <algorithm>
#include <memory>

#include <hwloc.h>

#include "agent/devices/library.hpp"
#include "common/base/error.hpp"

namespace coord::devices {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;
using OsDevices = std::vector<hwloc_obj_t>;

/// Nothing for other PCI devices, which include most console chips and NVSwitch.
std::optional<Vendor> gpu_vendor(std::int64_t vendor_id, std::int64_t class_id) {
  const bool display = class_id >> 8 == 0x03;
  const bool accelerator = class_id == 0x1200;
  if (vendor_id == 0x1002 && (display || accelerator)) return Vendor::amd;
  if (vendor_id == 0x10de && display) return Vendor::nvidia;
  if (vendor_id == 0x8086 && display) return Vendor::intel;
  return std::nullopt;
}

bool is_intel_graphics(Vendor vendor, unsigned chip, unsigned bus) {
  return vendor == Vendor::intel && bus == 0 && (chip & 0xff00) != 0x0b00;
}

std::string why_not_for_compute(Vendor vendor, unsigned chip, unsigned bus) {
  // The Mach64 and Radeon chips on server boards are older than anything that ROCm drives.
  if (vendor == Vendor::amd && chip >= 0x4100 && chip < 0x6000) return "a console chip";
  // Otherwise any laptop would run its whole suite in one GPU slot.
  if (is_intel_graphics(vendor, chip, bus) && !Library::open({"libze_intel_gpu.so.1"}))
    return "integrated graphics, without Level Zero's driver";
  return "";
}

bool sysfs_shows_a_gpu() {
  const auto number = [](const fs::path& file) {
    return parse_integer(replace_all(trim(try_read_file(file).value_or("")), "0x", ""), 16).value_or(0);
  };
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator("/sys/bus/pci/devices", missing)) {
    const auto vendor = gpu_vendor(number(entry.path() / "vendor"), number(entry.path() / "class") >> 8);
    if (!vendor) continue;
    const Strings address = split(entry.path().filename().string(), ':');
    const auto bus = parse_integer(address.at(1), 16).value_or(0);
    if (why_not_for_compute(*vendor, number(entry.path() / "device"), bus).empty()) return true;
  }
  return false;
}

/// hwloc reads objects by recursion. Real machines nest some twenty deep.
bool within_bounds(std::string_view xml) {
  constexpr std::size_t most_bytes = 256 << 20;
  constexpr int deepest = 200;
  int depth = 0;
  for (std::size_t at = xml.find('<'); at < xml.size() && depth <= deepest; at = xml.find('<', at + 1)) {
    const std::string_view tag = xml.substr(at, xml.find_first_of("<>", at + 1) - at);
    if (tag.starts_with("<object") && !tag.ends_with('/')) ++depth;
    if (tag.starts_with("</object")) --depth;
  }
  return xml.size() <= most_bytes && depth <= deepest;
}

Topology new_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw Error("cannot start hwloc: {}", errno_text());
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  // A cgroup may forbid a GPU's NUMA node, and its number is still wanted.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  return {topology, hwloc_topology_destroy};
}

/// The children that are called `prefix` and a number.
OsDevices os_devices(hwloc_obj_t card, std::string_view prefix) {
  OsDevices found;
  for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling) {
    const std::string_view name = child->name ? child->name : "";
    if (name.starts_with(prefix) && parse_integer(name.substr(prefix.size()))) found.push_back(child);
  }
  return found;
}

std::string child_info(hwloc_obj_t card, std::initializer_list<const char*> keys) {
  for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling) {
    for (const char* key : keys) {
      const char* value = hwloc_obj_get_info_by_name(child, key);
      if (value && *value) return value;
    }
  }
  return "";
}

void locate(hwloc_topology_t topology, hwloc_obj_t card, Gpu& gpu) {
  const hwloc_obj* home = hwloc_get_non_io_ancestor_obj(topology, card);
  // One that hangs from the whole of a machine with several nodes is near none of them.
  const bool anywhere = !home->parent && hwloc_bitmap_weight(home->nodeset) > 1;
  if (anywhere || hwloc_bitmap_weight(home->cpuset) < 0) return;
  if (!hwloc_bitmap_iszero(home->nodeset)) gpu.device.numa = hwloc_bitmap_first(home->nodeset);
  for (int core = -1; (core = hwloc_bitmap_next(home->cpuset, core)) >= 0;) gpu.cores.push_back(core);
}

Gpu gpu_of_card(hwloc_topology_t topology, hwloc_obj_t card, Vendor vendor) {
  const auto& pci = card->attr->pcidev;
  Gpu gpu{.device = {.vendor = vendor,
                     .model = child_info(card, {"GPUModel", "LevelZeroModel"}),
                     .pci = pci_address(pci.domain, pci.bus, pci.dev, pci.func)},
          .sources = {"hwloc"},
          .uuid = child_info(card, {"NVIDIAUUID"}),
          .integrated = is_intel_graphics(vendor, pci.device_id, pci.bus),
          .left_out = why_not_for_compute(vendor, pci.device_id, pci.bus)};
  name_chip(pci.device_id, gpu.device);
  locate(topology, card, gpu);
  if (const auto kib = parse_integer(child_info(card, {"CUDAGlobalMemorySize"})))
    gpu.device.memory_bytes = static_cast<std::uint64_t>(*kib) * 1024;
  if (const std::string id = child_info(card, {"AMDUUID"}); id.find_first_not_of('0') != std::string::npos)
    gpu.uuid = "GPU-" + id;
  for (const char* prefix : {"renderD", "card"}) {
    for (const hwloc_obj* node : os_devices(card, prefix))
      gpu.display_files.push_back(std::string("dri/") + node->name);
  }
  if (vendor != Vendor::nvidia && !os_devices(card, "renderD").empty()) gpu.file = gpu.display_files.front();
  return gpu;
}

/// Adds each partition or tile that the runtime addresses on this card.
void add_units(hwloc_obj_t card, Gpu gpu, Tiles tiles, Gpus& gpus) {
  std::size_t units = os_devices(card, "rsmi").size();
  if (gpu.device.vendor == Vendor::intel) {
    const OsDevices roots = os_devices(card, "ze");
    const auto chip = card->attr->pcidev.device_id;
    const bool two_tiles = chip == 0x0bd5 || chip == 0x0bd6;
    // A capture shows the hierarchy under which it was made.
    gpu.tiles = !roots.empty() && roots.front()->io_arity > 0 ? Tiles::composite : tiles;
    if (gpu.tiles != Tiles::composite) units = roots.empty() && two_tiles ? 2 : roots.size();
  }
  do {
    gpus.push_back(gpu);
  } while (static_cast<std::size_t>(++gpu.unit) < units);
}

Gpus gpus_in(hwloc_topology_t topology, Tiles tiles) {
  Gpus gpus;
  for (hwloc_obj_t card = nullptr; (card = hwloc_get_next_pcidev(topology, card)) != nullptr;) {
    if (const auto vendor = gpu_vendor(card->attr->pcidev.vendor_id, card->attr->pcidev.class_id))
      add_units(card, gpu_of_card(topology, card, *vendor), tiles, gpus);
  }
  std::ranges::sort(gpus, {}, [](const Gpu& gpu) { return std::pair(gpu.device.pci, gpu.unit); });
  return gpus;
}

}  // namespace

Gpus read_pci_capture(const fs::path& capture, Tiles tiles) {
  // hwloc's own parser knows no carriage return.
  const std::string xml = replace_all(replace_all(read_text(capture), "\r\n", "\n"), "\r", "\n");
  const Topology topology = new_topology();
  if (!within_bounds(xml) ||
      hwloc_topology_set_xmlbuffer(topology.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw Error(
        "{} is not a capture that hwloc {} reads. Make one with `lstopo FILE.xml`; hwloc 3 needs "
        "`--export-xml-flags v2`",
        capture.string(), HWLOC_VERSION);
  }
  return gpus_in(topology.get(), tiles);
}

Gpus scan_pci(Tiles tiles) {
  if (!sysfs_shows_a_gpu()) return {};
  const Topology topology = new_topology();
  // These would start GPU runtimes, or call vendor libraries with no time limit. x86 visits every core.
  for (const char* backend : {"opencl", "gl", "cuda", "nvml", "rsmi", "levelzero", "x86"})
    hwloc_topology_set_components(topology.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, backend);
  if (hwloc_topology_load(topology.get()) != 0) return {};
  return gpus_in(topology.get(), tiles);
}

}  // namespace coord::devices
