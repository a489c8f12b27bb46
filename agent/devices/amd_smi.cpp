#include <array>
#include <set>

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
    for (Handle socket : handles(library, amdsmi::sockets)) {
      for (Handle processor : handles(library, amdsmi::processors, socket)) ids.push_back(processor);
    }
    return ids;
  }

  /// The structure that holds it differs between versions.
  static std::string model(const Library&, Id) { return ""; }

  static bool count_errors(const Library& library, Id id, AmdErrorCount& errors) {
    return library.ok(amdsmi::ecc_count, id, &errors);
  }

  template <class Signature, class... Parent>
  static std::vector<Handle> handles(const Library& library, Symbol<Signature> symbol, Parent... parent) {
    std::uint32_t count = 0;
    if (!library.ok(symbol, parent..., &count, nullptr)) return {};
    std::vector<Handle> found(count);
    found.resize(library.ok(symbol, parent..., &count, found.data()) ? count : 0);
    return found;
  }
};

/// The library has one queue of events for all devices.
template <class Api>
using ResetDevices = std::set<typename Api::Id>;

template <class Api>
Reading read_smi(const Library& library, typename Api::Id id, ResetDevices<Api>& reset) {
  // One at a time, because the size of an event differs between versions.
  typename Api::Event event{};
  for (std::uint32_t count = 1; library.ok(Api::events_get, 0, &count, &event) && count == 1;) {
    if (!reset.insert(event.device).second) break;
  }
  Reading reading;
  if (reset.contains(id)) reading.fault = "the driver has reset it";
  if (std::uint64_t used = 0; library.ok(Api::memory_used, id, amd_vram, &used)) reading.used_bytes = used;
  if (AmdErrorCount errors{}; Api::count_errors(library, id, errors))
    reading.uncorrectable_errors = errors.uncorrectable;
  return reading;
}

template <class Api>
std::optional<Listing> list_smi(Library& library) {
  const auto reset = std::make_shared<ResetDevices<Api>>();
  Listing listing;
  for (const typename Api::Id id : Api::start(library)) {
    std::uint64_t pci = 0;
    if (!library.ok(Api::pci_id, id, &pci)) continue;
    Gpu& gpu = listing.gpus.emplace_back();
    gpu.sources = {Api::source};
    gpu.device.pci = pci_address(pci >> 32, pci >> 8 & 0xff, pci >> 3 & 31);
    gpu.device.model = Api::model(library, id);
    if (std::uint64_t total = 0; library.ok(Api::memory_total, id, amd_vram, &total))
      gpu.device.memory_bytes = total;
    if (library.ok(Api::events_init, id)) library.call(Api::events_mask, id, amd_reset_events);
    gpu.sensor = library.sensor([=](const Library& loaded) { return read_smi<Api>(loaded, id, *reset); });
  }
  return listing.gpus.empty() ? std::nullopt : std::optional(listing);
}

}  // namespace

std::optional<Listing> consult_amd_smi(Seconds limit, Strings& warnings) {
  auto listing = Library::consult(rocm_files("rocm_smi64", {7, 6, 5, 1}), list_smi<RocmSmi>, limit, warnings);
  if (listing) return listing;
  return Library::consult(rocm_files("amd_smi", {27, 26, 25, 24}), list_smi<AmdSmi>, limit, warnings);
}

}  // namespace coord::devices
