#include "agent/devices/detection.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <span>

#include <fcntl.h>
#include <unistd.h>

#include "agent/devices/kfd.hpp"
#include "agent/devices/library.hpp"
#include "agent/devices/neuron.hpp"
#include "common/base/error.hpp"

namespace coord::devices {
namespace {

constexpr auto system_kfd = "/sys/class/kfd/kfd/topology";

bool is_usable(const Gpu& gpu) { return gpu.left_out.empty(); }

/// A device that a container or a cgroup withholds is not ours to miss.
enum class Absence { withheld, defect };

Absence absence_for(int error) {
  return error == ENOENT || error == EPERM ? Absence::withheld : Absence::defect;
}

/// Without a driver, a card is meant for computing only if someone has installed its vendor's library.
Absence absence_of_driver(const Strings& libraries) {
  return Library::open(libraries) ? Absence::defect : Absence::withheld;
}

void leave_out(Gpu& gpu, const std::string& reason, Absence absence) {
  gpu.left_out = reason;
  gpu.broken = absence == Absence::defect;
}

void leave_out_all(Gpus& gpus, const std::string& reason, Absence absence) {
  for (Gpu& gpu : gpus) {
    if (is_usable(gpu)) leave_out(gpu, reason, absence);
  }
}

void add_smi_facts(const Gpus& listed, Gpus& gpus) {
  std::map<std::string, int> partitions;
  for (const Gpu& gpu : gpus) ++partitions[gpu.device.pci];
  for (Gpu& gpu : gpus) {
    const Gpu* card = find_at(listed, gpu.device.pci);
    if (!card) continue;
    Gpu facts = *card;
    if (partitions[gpu.device.pci] > 1) {
      facts.device.memory_bytes.reset();
      gpu.shared_memory = true;
    }
    add_facts(facts, gpu);
  }
}

/// Without NVML, the kernel driver still tells which file and UUID a card has.
void ask_nvidia_kernel_driver(Gpu& gpu) {
  const auto text = try_read_file(fs::path("/proc/driver/nvidia/gpus") / gpu.device.pci / "information");
  for (const std::string& line : split_lines(text.value_or(""))) {
    const std::string value(trim(std::string_view(line).substr(line.find(':') + 1)));
    if (line.starts_with("Device Minor:")) gpu.file = "nvidia" + value;
    if (line.starts_with("GPU UUID:") && !contains(value, "?")) gpu.uuid = value;
  }
  if (gpu.file.empty())
    leave_out(gpu, "the nvidia driver does not drive it", absence_of_driver({nvml::file}));
}

/// Where no card works, the broken ones go on offer as out of service. A machine that offered nothing would
/// get the suite for its CPUs, where the GPU tests skip and the run is green.
void offer_broken_if_none_works(std::span<Gpus> vendors) {
  const auto works = [](const Gpu& gpu) { return is_usable(gpu) && !gpu.integrated; };
  if (std::ranges::any_of(vendors, [&](const Gpus& gpus) { return std::ranges::any_of(gpus, works); }))
    return;
  for (Gpus& gpus : vendors) {
    for (Gpu& gpu : gpus) {
      if (gpu.broken && !gpu.integrated) gpu.fault = std::exchange(gpu.left_out, "");
    }
  }
}

/// Gives the usable ones the runtime's numbers. MIG instances share their card's.
void assign_ordinals(Gpus& gpus) {
  const Gpu* previous = nullptr;
  for (Gpu& gpu : gpus) {
    if (!is_usable(gpu)) {
      gpu.ordinal.reset();
    } else if (!gpu.ordinal) {
      const bool same_card = previous && !gpu.card_uuid.empty() && gpu.card_uuid == previous->card_uuid;
      gpu.ordinal = previous ? *previous->ordinal + (same_card ? 0 : 1) : 0;
      previous = &gpu;
    }
  }
}

class Detector {
 public:
  explicit Detector(const Sources& sources) : sources_(sources) {
    found_.captured = sources.captured();
    found_.library_limit = sources.limit;
    if (sources.dev || !sources.captured()) found_.dev = sources.dev.value_or("/dev");
    if (sources.topology) cards_ = read_pci_capture(*sources.topology, sources.tiles);
    if (!sources.captured()) cards_ = scan_pci(sources.tiles);
  }

  Inventory run() && {
    std::array vendors{amd(), nvidia(), intel(), neuron()};
    for (Gpus& gpus : vendors) std::ranges::for_each(gpus, classify);
    offer_broken_if_none_works(vendors);
    for (Gpus& gpus : vendors) {
      assign_ordinals(gpus);
      found_.gpus.insert(found_.gpus.end(), gpus.begin(), gpus.end());
    }
    return std::move(found_);
  }

 private:
  Gpus amd() {
    Gpus gpus = cards_of(Vendor::amd);
    std::error_code missing;
    if (sources_.kfd || (!sources_.captured() && fs::exists(fs::path(system_kfd) / "nodes", missing))) {
      gpus = join_cards(read_kfd(sources_.kfd.value_or(system_kfd)), gpus,
                        "KFD does not show it to this process");
    } else if (!sources_.captured()) {
      const auto is_known = [](const Gpu& gpu) { return !gpu.device.arch.empty(); };
      leave_out_all(gpus, "the amdgpu driver offers no KFD",
                    std::ranges::any_of(gpus, is_known) ? absence_of_driver(hip_files()) : Absence::withheld);
    }
    // ROCr passes over a file that is missing or that a cgroup forbids, but gives up on bad permissions.
    if (const auto denied = try_files(gpus)) leave_out_all(gpus, "ROCm stops at " + *denied, Absence::defect);
    try_kfd_file(gpus);
    if (std::ranges::none_of(gpus, is_usable)) return gpus;
    if (const auto listing = consult_amd_smi(sources_.limit, found_.warnings))
      add_smi_facts(listing->gpus, gpus);
    if (!sources_.captured()) note_driver("amdgpu", try_read_file("/sys/module/amdgpu/version").value_or(""));
    return gpus;
  }

  Gpus nvidia() {
    Gpus gpus = cards_of(Vendor::nvidia);
    if (sources_.captured() && gpus.empty()) return gpus;
    auto listing = consult_nvml(sources_.limit, found_.warnings);
    if (listing && sources_.captured()) {
      std::erase_if(listing->gpus, [&](const Gpu& gpu) { return !find_at(gpus, gpu.device.pci); });
      if (listing->gpus.empty()) listing.reset();
    }
    if (listing) {
      note_driver("nvidia", listing->driver);
      forget_missing_files(listing->gpus);
      std::ranges::sort(listing->gpus, {},
                        [](const Gpu& gpu) { return std::pair(gpu.device.pci, gpu.unit); });
      gpus = join_cards(listing->gpus, gpus, "NVML does not show it to this process");
    } else if (sources_.captured()) {
      for (std::size_t minor = 0; minor < gpus.size(); ++minor)
        gpus[minor].file = fmt::format("nvidia{}", minor);
    } else {
      std::ranges::for_each(gpus, ask_nvidia_kernel_driver);
    }
    try_files(gpus);
    return gpus;
  }

  Gpus intel() {
    Gpus gpus = cards_of(Vendor::intel);
    std::ranges::stable_sort(gpus, {}, &Gpu::integrated);  // As Level Zero counts.
    try_files(gpus);
    return gpus;
  }

  Gpus neuron() {
    if (sources_.captured()) return {};
    Strings troubles;
    Gpus cores = list_neuron_cores(sources_.limit, troubles);
    for (const std::string& trouble : troubles) {
      found_.warnings.push_back(trouble);
      if (has_neuron_file())
        cores.push_back({.device = {.vendor = Vendor::aws}, .left_out = trouble, .broken = true});
    }
    forget_missing_files(cores);
    try_files(cores);
    return cores;
  }

  /// Adds what hwloc knows to the GPUs that a driver lists, and the cards that it does not list as left out.
  Gpus join_cards(Gpus listed, const Gpus& cards, const std::string& unlisted) const {
    for (Gpu& gpu : listed) {
      if (const Gpu* card = find_at(cards, gpu.device.pci)) {
        if (card->device.numa) gpu.device.numa = card->device.numa;
        add_facts(*card, gpu);
      }
    }
    for (const Gpu& card : cards) {
      if (find_at(listed, card.device.pci)) continue;
      listed.push_back(card);
      if (is_usable(card)) leave_out(listed.back(), unlisted, absence_from_list(card));
    }
    return listed;
  }

  /// A compute card whose file is ours to open should have been listed.
  Absence absence_from_list(Gpu card) const {
    if (card.device.vendor == Vendor::nvidia && !sources_.captured()) ask_nvidia_kernel_driver(card);
    if (!found_.dev || card.file.empty() || card.device.arch.empty()) return Absence::withheld;
    const Fd opened(open((*found_.dev / card.file).c_str(), O_RDWR | O_CLOEXEC));
    return opened ? Absence::defect : absence_for(errno);
  }

  bool has_neuron_file() const {
    std::error_code missing;
    return std::ranges::any_of(fs::directory_iterator(*found_.dev, missing),
                               [](const fs::directory_entry& entry) {
                                 return entry.path().filename().string().starts_with("neuron") &&
                                        Fd(open(entry.path().c_str(), O_RDWR | O_CLOEXEC));
                               });
  }

  Gpus cards_of(Vendor vendor) const {
    Gpus gpus;
    std::ranges::copy_if(cards_, std::back_inserter(gpus),
                         [&](const Gpu& gpu) { return gpu.device.vendor == vendor; });
    return gpus;
  }

  /// A vendor's own tool lists what it can reach, and under WSL that takes no such file.
  void forget_missing_files(Gpus& gpus) const {
    if (sources_.dev || !found_.dev) return;
    for (Gpu& gpu : gpus) {
      if (std::error_code unreadable; !fs::exists(*found_.dev / gpu.file, unreadable)) gpu.file.clear();
    }
  }

  /// Leaves out those that cannot be opened. Gives a file whose permissions were the reason.
  std::optional<std::string> try_files(Gpus& gpus) {
    std::optional<std::string> denied;
    for (Gpu& gpu : gpus) {
      if (!found_.dev || !is_usable(gpu)) continue;
      if (gpu.file.empty()) {
        if (gpu.sources == Strings{"hwloc"}) gpu.left_out = "no driver gives it a device file";
        continue;
      }
      const fs::path file = *found_.dev / gpu.file;
      if (const Fd opened(open(file.c_str(), O_RDWR | O_CLOEXEC)); opened) continue;
      const int error = errno;
      leave_out(gpu, fmt::format("cannot open {}: {}", file.string(), errno_text()), absence_for(error));
      if (error == EACCES) denied = file;
    }
    if (denied) warn_of_permissions(*denied);
    return denied;
  }

  /// Without opening it, which would make the agent a GPU process.
  void try_kfd_file(Gpus& gpus) {
    if (!found_.dev || std::ranges::none_of(gpus, is_usable)) return;
    const fs::path file = *found_.dev / "kfd";
    if (access(file.c_str(), R_OK | W_OK) == 0 || (errno == ENOENT && sources_.dev)) return;
    const int error = errno;
    leave_out_all(gpus, fmt::format("cannot open {}: {}", file.string(), errno_text()), absence_for(error));
    if (error == EACCES) warn_of_permissions(file);
  }

  void warn_of_permissions(const std::string& file) {
    found_.warnings.push_back(fmt::format(
        "GPUs are left out, because this user may not open {}. Join the group that owns it", file));
  }

  void note_driver(std::string_view name, std::string_view version) {
    if (!trim(version).empty())
      found_.driver += fmt::format("{}{} {}", found_.driver.empty() ? "" : ", ", name, trim(version));
  }

  const Sources& sources_;
  Gpus cards_;
  Inventory found_;
};

}  // namespace

Inventory detect(const Sources& sources) { return Detector(sources).run(); }

}  // namespace coord::devices
