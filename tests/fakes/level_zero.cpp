#include <set>

#include "tests/fakes/runtime.hpp"

using namespace coord::devices;
using namespace coord::fakes;

namespace {

constexpr int uninitialized = 0x78000001;
constexpr int invalid_argument = 0x78000004;

Units visible;
std::set<void*> device_memory;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Units find_devices() {
  const bool whole_cards = variable("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE";
  Units units;
  for (const Unit& card : permitted_gpus()) {
    const std::uint64_t tiles = whole_cards ? 1 : number(card.gpu, "tiles", 1);
    for (std::uint32_t tile = 0; tile < tiles && !lacks_file(card.gpu); ++tile)
      units.push_back({card.gpu, tile});
  }
  const std::string mask = variable("ZE_AFFINITY_MASK");
  return through_mask(mask.empty() ? nullptr : mask.c_str(), units);
}

}  // namespace

extern "C" {

int zeInit(std::uint32_t) {
  if (const int status = start_status()) return status;
  visible = find_devices();
  if (std::string file;
      !visible.empty() && std::getline(std::ifstream(path_of(visible.front().gpu, "file")), file))
    open(file.c_str(), O_RDWR | O_CLOEXEC);  // For good, as the real one does.
  return visible.empty() ? uninitialized : 0;
}

int zeDriverGet(std::uint32_t* count, Handle* drivers) {
  if (drivers != nullptr) *drivers = &visible;
  return answer(count, 1);
}

int zeDeviceGet(Handle, std::uint32_t* count, Handle* devices) {
  if (devices == nullptr) return answer(count, visible.size());
  for (std::uint32_t index = 0; index < *count; ++index) devices[index] = handle_of(visible.at(index).gpu);
  return 0;
}

int zeDevicePciGetPropertiesExt(Handle device, ze::Pci* pci) {
  return answer(&pci->bus, number(gpu_of(device), "bus"));
}

int zeContextCreate(Handle driver, const ze::ContextOptions*, Handle* context) {
  return answer(context, driver);
}

int zeMemAllocDevice(Handle, const ze::MemoryOptions*, std::size_t bytes, std::size_t, Handle device,
                     void** memory) {
  const int status = allocate(gpu_of(device), bytes, memory, ze::out_of_memory);
  if (status == 0) device_memory.insert(*memory);
  return status;
}

int zeCommandListCreateImmediate(Handle, Handle device, const ze::QueueOptions* options, Handle* list) {
  constexpr int synchronous = 1;
  return options->mode == synchronous ? answer(list, device) : invalid_argument;
}

int zeCommandListAppendMemoryCopy(Handle list, void* to, const void* from, std::size_t bytes, Handle,
                                  std::uint32_t, Handle*) {
  return copy(gpu_of(list), to, from, bytes, device_memory.contains(to));
}
}
