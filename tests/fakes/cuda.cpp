#include "tests/fakes/runtime.hpp"

using namespace coord::devices;
using namespace coord::fakes;

namespace {

constexpr int not_initialized = 3;
constexpr int invalid_device = 101;
constexpr int invalid_context = 201;
constexpr int illegal_address = 700;

pid_t starter = 0;  // A forked child cannot use what its parent has started.
Units visible;
Handle context = nullptr;
int lasting_error = 0;
char compute_kernel = 0;  // Its address is the handle.

int status_of_device(int device) {
  if (starter != getpid()) return not_initialized;
  return device >= 0 && device < std::ssize(visible) ? 0 : invalid_device;
}

int status_of_context() {
  if (starter != getpid()) return not_initialized;
  return context == nullptr ? invalid_context : lasting_error;
}

Units find_devices(bool by_bus) {
  Units cards = permitted_gpus();
  std::erase_if(cards, [](const Unit& card) { return lacks_file(card.gpu); });
  std::ranges::sort(cards, {}, [&](const Unit& card) {
    return std::pair(by_bus ? 0 : ~number(card.gpu, "speed"), number(card.gpu, "bus"));
  });
  std::map<std::string, Unit> names;
  for (const Unit& card : cards) {
    for (std::uint32_t part = 0; part <= number(card.gpu, "mig"); ++part)
      names[nvidia_uuid(card.gpu, part)] = {card.gpu, part};
  }
  Units units = through_mask(std::getenv("CUDA_VISIBLE_DEVICES"), cards, names);
  // A process that could see a MIG instance sees only the first.
  for (const Unit& unit : units) {
    if (number(unit.gpu, "mig") > 0) return {{unit.gpu, std::max(unit.part, 1U)}};
  }
  return units;
}

}  // namespace

extern "C" {

int cuInit(unsigned) {
  if (starter != 0) return starter == getpid() ? 0 : not_initialized;
  if (const int status = start_status()) return status;
  const char* given = std::getenv("CUDA_DEVICE_ORDER");
  const std::string order = given != nullptr ? given : "FASTEST_FIRST";
  if (order != "PCI_BUS_ID" && order != "FASTEST_FIRST") return invalid_device;
  visible = find_devices(order == "PCI_BUS_ID");
  if (visible.empty()) return cuda::no_device;
  starter = getpid();
  return 0;
}

int cuDriverGetVersion(int* version) { return answer(version, 12040); }
int cuDeviceGetCount(int* count) {
  return starter == getpid() ? answer(count, visible.size()) : not_initialized;
}

int cuDeviceGet(int* device, int number) {
  *device = number;
  return status_of_device(number);
}

int cuDeviceGetPCIBusId(char* text, int size, int device) {
  if (const int status = status_of_device(device)) return status;
  return answer_text(text, size, bus_id(visible[device].gpu, "0000:%02X:00.0"));
}

int cuDeviceGetUuid_v2(cuda::Uuid* uuid, int device) {
  if (const int status = status_of_device(device)) return status;
  const auto [gpu, part] = visible[device];
  *uuid = {{0xfa, 0x4e, 0, static_cast<unsigned char>(gpu), static_cast<unsigned char>(part << 4)}};
  return 0;
}

int cuDevicePrimaryCtxRetain(Handle* retained, int device) {
  if (const int status = status_of_device(device)) return status;
  return answer(retained, handle_of(visible[device].gpu));
}

int cuCtxSetCurrent(Handle current) { return answer(&context, current); }

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  if (const int status = status_of_context()) return status;
  return allocate(gpu_of(context), bytes, memory, cuda::out_of_memory);
}

int cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) {
  if (const int status = status_of_context()) return status;
  return copy(gpu_of(context), to, from, bytes, true);
}

int cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  if (const int status = status_of_context()) return status;
  return copy(gpu_of(context), to, from, bytes, false);
}

int cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  if (const int status = status_of_context()) return status;
  *total = number(gpu_of(context), "total");
  return answer(free, free_bytes(gpu_of(context)));
}

int cuModuleLoadData(Handle*, const void*) { return status_of_context(); }
int cuCtxSynchronize() { return status_of_context(); }

int cuModuleGetFunction(Handle* kernel, Handle, const char* name) {
  *kernel = std::strcmp(name, "compute") == 0 ? &compute_kernel : nullptr;
  return status_of_context();
}

// The kernel `compute` takes as many microseconds of the GPU as its parameter says. Any other is taken to
// write where it must not, which breaks the context for good.
int cuLaunchKernel(Handle kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void** parameters, void**) {
  if (const int status = status_of_context()) return status;
  if (kernel == &compute_kernel) {
    compute(gpu_of(context), *static_cast<std::uint64_t*>(parameters[0]));
  } else {
    lasting_error = illegal_address;
  }
  return 0;
}

int cuGetErrorName(int status, const char** name) {
  if (status == cuda::no_device) return answer(name, "CUDA_ERROR_NO_DEVICE");
  return status == cuda::out_of_memory ? answer(name, "CUDA_ERROR_OUT_OF_MEMORY") : 1;
}

int cuGetErrorString(int status, const char** text) {
  if (status == illegal_address) return answer(text, "an illegal memory access was encountered");
  return answer(text, status == cuda::out_of_memory ? "out of memory" : "unknown error");
}
}
