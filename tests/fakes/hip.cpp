#include "tests/fakes/runtime.hpp"

using namespace coord::devices;
using namespace coord::fakes;

namespace {

constexpr int not_initialized = 3;
constexpr int no_device = 100;
constexpr int invalid_device = 101;

pid_t starter = 0;  // A forked child cannot use what its parent has started.
Units visible;
int current = 0;

Units find_devices() {
  const Units listed = permitted_gpus();
  // KFD lists all that the cgroup allows, and ROCr needs the file of each, whatever the masks say.
  if (std::ranges::any_of(listed, [](const Unit& unit) { return lacks_file(unit.gpu); })) return {};
  const char* own_mask = std::getenv("HIP_VISIBLE_DEVICES");
  return through_mask(own_mask != nullptr ? own_mask : std::getenv("CUDA_VISIBLE_DEVICES"),
                      through_mask(std::getenv("ROCR_VISIBLE_DEVICES"), listed));
}

/// Any call starts it.
int status_of_device(int device) {
  if (starter == 0) {
    if (const int status = start_status()) return status;
    hold_kfd();
    visible = find_devices();
    starter = getpid();
  }
  if (starter != getpid()) return not_initialized;
  if (visible.empty()) return no_device;
  return device >= 0 && device < std::ssize(visible) ? 0 : invalid_device;
}

}  // namespace

extern "C" {

int hipInit(unsigned) { return status_of_device(0); }
int hipRuntimeGetVersion(int* version) { return answer(version, 60241134); }
const char* hipGetErrorName(int status) {
  return status == no_device ? "hipErrorNoDevice" : "hipErrorUnknown";
}
const char* hipGetErrorString(int status) {
  return status == hip::out_of_memory ? "out of memory" : "unknown error";
}

int hipGetDeviceCount(int* count) {
  const int status = status_of_device(0);
  *count = status == 0 ? static_cast<int>(visible.size()) : 0;
  return status;
}

int hipDeviceGetPCIBusId(char* text, int size, int device) {
  if (const int status = status_of_device(device)) return status;
  return answer_text(text, size, bus_id(visible[device].gpu, "0000:%02x:00.0"));
}

int hipSetDevice(int device) {
  if (const int status = status_of_device(device)) return status;
  return answer(&current, device);
}

int hipMalloc(void** memory, std::size_t bytes) {
  if (const int status = status_of_device(current)) return status;
  return allocate(visible[current].gpu, bytes, memory, hip::out_of_memory);
}

// Any kernel is taken to write where it must not, for which ROCm ends the process.
int hiprtcCreateProgram() { return 0; }
int hiprtcCompileProgram() { return 0; }
int hiprtcGetCodeSize(Handle, std::size_t* bytes) { return answer(bytes, 1); }
int hiprtcGetCode() { return 0; }
int hipModuleLoadData() { return status_of_device(current); }
int hipModuleGetFunction() { return status_of_device(current); }
int hipModuleLaunchKernel() { std::abort(); }

int hipMemcpy(void* to, const void* from, std::size_t bytes, int direction) {
  if (const int status = status_of_device(current)) return status;
  return copy(visible[current].gpu, to, from, bytes, direction == hip::to_device);
}
}
