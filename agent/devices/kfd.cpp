#include "agent/devices/kfd.hpp"

#include <charconv>
#include <map>

#include "common/base/error.hpp"

namespace coord::devices {
namespace {

/// A `properties` file: lines of a key and a decimal number. A missing key reads as 0.
class Properties {
 public:
  explicit Properties(const fs::path& folder) {
    for (const std::string& line : split_lines(try_read_file(folder / "properties").value_or(""))) {
      const std::size_t space = line.find(' ');
      if (space == std::string::npos) continue;
      std::from_chars(line.data() + space + 1, line.data() + line.size(), values_[line.substr(0, space)]);
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }
  std::uint64_t operator[](const std::string& key) const { return has(key) ? values_.at(key) : 0; }

 private:
  std::map<std::string, std::uint64_t> values_;
};

using KfdNodes = std::map<std::uint64_t, Properties>;

/// The numbered subfolders, in numeric order.
KfdNodes read_numbered(const fs::path& folder) {
  KfdNodes entries;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) {
    if (const auto number = parse_integer(entry.path().filename().string()))
      entries.emplace(*number, entry.path());
  }
  return entries;
}

std::string gfx_name(std::uint64_t version) {
  if (version == 0) return "";
  return fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100);
}

std::optional<int> linked_cpu_node(const fs::path& node, const KfdNodes& nodes) {
  for (const auto& [number, link] : read_numbered(node / "io_links")) {
    const auto peer = nodes.find(link["node_to"]);
    if (link.has("node_to") && peer != nodes.end() && peer->second["cpu_cores_count"] > 0)
      return static_cast<int>(peer->first);
  }
  return std::nullopt;
}

std::optional<std::uint64_t> kfd_memory(const fs::path& node, const Properties& properties) {
  const std::uint64_t bank = Properties(node / "mem_banks" / "0")["size_in_bytes"];
  const std::uint64_t bytes = bank > 0 ? bank : properties["local_mem_size"];
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

Gpu gpu_of_node(const fs::path& node, const Properties& properties, const KfdNodes& nodes) {
  const std::uint64_t location = properties["location_id"];
  Gpu gpu{.device = {.vendor = Vendor::amd,
                     .arch = gfx_name(properties["gfx_target_version"]),
                     // The low three bits number the partitions of one PCI device.
                     .pci = pci_address(properties["domain"], location >> 8, location >> 3 & 31),
                     .numa = linked_cpu_node(node, nodes),
                     .memory_bytes = kfd_memory(node, properties)},
          .sources = {"kfd"},
          .unit = static_cast<int>(location & 7),
          .hive = properties["hive_id"]};
  Device chip{.vendor = Vendor::amd};
  name_chip(properties["device_id"], chip);
  gpu.device.model = chip.model;
  if (const auto id = properties["unique_id"]) gpu.uuid = fmt::format("GPU-{:016x}", id);
  if (const auto minor = properties["drm_render_minor"]) gpu.file = fmt::format("dri/renderD{}", minor);
  return gpu;
}

}  // namespace

Gpus read_kfd(const fs::path& topology) {
  if (std::error_code unreadable; !fs::is_directory(topology / "nodes", unreadable)) {
    throw Error("{} has no folder 'nodes'. --kfd takes a copy of /sys/class/kfd/kfd/topology",
                topology.string());
  }
  // A node that a device cgroup forbids cannot be read. It then counts for nothing, as in ROCr.
  const KfdNodes nodes = read_numbered(topology / "nodes");
  Gpus gpus;
  for (const auto& [number, properties] : nodes) {
    if (properties["simd_count"] > 0)
      gpus.push_back(gpu_of_node(topology / "nodes" / std::to_string(number), properties, nodes));
  }
  return gpus;
}

}  // namespace coord::devices
