#include <array>
#include <map>

#include "agent/devices/library.hpp"

namespace coord::devices {
namespace {

// The two libraries offer the same facts under other names. ROCm SMI takes an index, AMD SMI a handle.

struct RocmSmi {
  using Id = std::uint32_t;
  using Event = rsmi::Event;
  static constexpr auto source = "rocm_smi";
  static constexpr auto pci_id = rsmi::pci_id;
  static constexpr auto memory_total = rsmi::memory_total;
  static constexpr auto memory_used = rsmi::memory_used;
  static constexpr auto events_init = rsmi::events_init;
  static constexpr auto events_mask = rsmi::events_mask;
  static constexpr auto events_get = rsmi::events_get;

  static std::vector<Id> start(const Library& library) {
    std::vector<Id> ids;
    if (Id count = 0; library.ok(rsmi::init, 0) && library.ok(rsmi::count, &count)) {
      for (Id id = 0; id < count; ++id) ids.push_back(id);
    }
    return ids;
  }

  static std::string model(const Library& library, Id id) {
    std::array<char, 257> text{};
    return library.ok(rsmi::name, id, text.data(), text.size() - 1) ? text.data() : "";
  }

  static bool count_errors(const Library& library, Id id, AmdErrorCount& errors) {
    return library.ok(rsmi::ecc_count, id, rsmi::memory_block, &errors);
  }

  static std::optional<unsigned> busy_percent(const Library& library, Id id) {
    std::uint32_t percent = 0;
    return library.ok(rsmi::busy_percent, id, &percent) ? std::optional(percent) : std::nullopt;
  }
};

struct AmdSmi {
  using Id = Handle;
  using Event = amdsmi::Event;
  static constexpr auto source = "amd_smi";
  static constexpr auto pci_id = amdsmi::pci_id;
  static constexpr auto memory_total = amdsmi::memory_total;
  static constexpr auto memory_used = amdsmi::memory_used;
  static constexpr auto events_init = amdsmi::events_init;
  static constexpr auto events_mask = amdsmi::events_mask;
  static constexpr auto events_get = amdsmi::events_get;

  static std::vector<Id> start(const Library& library) {
    std::vector<Id> ids;
    if (!library.ok(amdsmi::init, amdsmi::gpus_only)) return ids;
    for (Handle socket : library.handles(amdsmi::sockets)) {
      for (Handle processor : library.handles(amdsmi::processors, socket)) ids.push_back(processor);
    }
    return ids;
  }

  /// The structure that holds it differs between versions.
  static std::string model(const Library&, Id) { return ""; }

  static bool count_errors(const Library& library, Id id, AmdErrorCount& errors) {
    return library.ok(amdsmi::ecc_count, id, &errors);
  }

  static std::optional<unsigned> busy_percent(const Library& library, Id id) {
    amdsmi::Activity activity{};
    return library.ok(amdsmi::activity, id, &activity) ? std::optional(activity.busy_percent) : std::nullopt;
  }
};

Strings rocm_smi_files() { return rocm_files("rocm_smi64", {7, 6, 5, 1}); }
Strings amd_smi_files() { return rocm_files("amd_smi", {27, 26, 25, 24}); }

/// Starts the library, and gives the PCI address of each device.
template <class Api>
std::map<typename Api::Id, std::string> smi_addresses(const Library& library) {
  std::map<typename Api::Id, std::string> addresses;
  for (const typename Api::Id id : Api::start(library)) {
    if (std::uint64_t pci = 0; library.ok(Api::pci_id, id, &pci))
      addresses[id] = pci_address(pci >> 32, pci >> 8 & 0xff, pci >> 3 & 31);
  }
  return addresses;
}

template <class Api>
Reading read_smi(const Library& library, typename Api::Id id) {
  Reading reading{.busy_percent = Api::busy_percent(library, id)};
  if (std::uint64_t used = 0; library.ok(Api::memory_used, id, amd_vram, &used)) reading.used_bytes = used;
  if (AmdErrorCount errors{}; Api::count_errors(library, id, errors))
    reading.uncorrectable_errors = errors.uncorrectable;
  return reading;
}

template <class Api>
std::optional<Listing> list_smi(Library& library) {
  Listing listing;
  for (const auto& [id, pci] : smi_addresses<Api>(library)) {
    Gpu& gpu = listing.gpus.emplace_back();
    gpu.sources = {Api::source};
    gpu.device.pci = pci;
    gpu.device.model = Api::model(library, id);
    if (std::uint64_t total = 0; library.ok(Api::memory_total, id, amd_vram, &total))
      gpu.device.memory_bytes = total;
    gpu.sensor = library.sensor([id = id](const Library& loaded) { return read_smi<Api>(loaded, id); });
  }
  return listing.gpus.empty() ? std::nullopt : std::optional(listing);
}

template <class Api>
ResetEvents subscribe(const Strings& files) {
  const auto library = Library::open(files);
  if (!library) return {};
  const auto addresses = smi_addresses<Api>(*library);
  if (addresses.empty()) return {};
  for (const auto& [id, pci] : addresses) {
    if (library->ok(Api::events_init, id)) library->call(Api::events_mask, id, amd_reset_events);
  }
  return [library, addresses] {
    constexpr std::size_t most = 1024;
    std::vector<ResetEvent> events;
    // One at a time, because the size of an event differs between versions.
    typename Api::Event event{};
    for (std::uint32_t count = 1; events.size() < most;) {
      if (!library->ok(Api::events_get, 0, &count, &event) || count != 1) break;
      const auto device = addresses.find(event.device);
      if (device == addresses.end()) break;
      events.push_back({device->second, event.kind != amd_reset_begins});
    }
    return events;
  };
}

}  // namespace

std::optional<Listing> consult_amd_smi(Seconds limit, Strings& warnings) {
  auto listing = Library::consult(rocm_smi_files(), list_smi<RocmSmi>, limit, warnings);
  return listing ? listing : Library::consult(amd_smi_files(), list_smi<AmdSmi>, limit, warnings);
}

ResetEvents subscribe_to_amd_resets() {
  ResetEvents events = subscribe<RocmSmi>(rocm_smi_files());
  return events ? events : subscribe<AmdSmi>(amd_smi_files());
}

}  // namespace coord::devices
