#include "tests/fakes/script.hpp"

using namespace coord::devices;
using namespace coord::fakes;

// It lacks nvmlDeviceGetName on purpose, as an old library lacks some call.
extern "C" {

int nvmlInit_v2() {
  hang_on(0, "hang_at_start");
  open(path_of(0, "nvidiactl").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC,
       0666);  // For good, as the real one does.
  return 0;
}

int nvmlSystemGetDriverVersion(char* text, unsigned size) { return answer_text(text, size, "555.1"); }
int nvmlDeviceGetCount_v2(unsigned* count) { return answer(count, gpu_count()); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* gpu) { return answer(gpu, handle_of(index)); }

int nvmlDeviceGetPciInfo_v3(Handle gpu, nvml::Pci* pci) {
  pci->id = 0x233010de;
  return answer(&pci->bus, number(gpu_of(gpu), "bus"));
}

int nvmlDeviceGetUUID(Handle gpu, char* text, unsigned size) {
  return answer_text(text, size, nvidia_uuid(gpu_of(gpu), unit_of(gpu)));
}

int nvmlDeviceGetCudaComputeCapability(Handle, int* major, int* minor) {
  *major = 9;
  return answer(minor, 0);
}

int nvmlDeviceGetMinorNumber(Handle gpu, unsigned* minor) {
  return answer(minor, number(gpu_of(gpu), "minor", gpu_of(gpu)));
}

int nvmlDeviceGetNumaNodeId(Handle gpu, unsigned* node) {
  constexpr int not_supported = 3;
  return has(gpu_of(gpu), "numa") ? answer(node, number(gpu_of(gpu), "numa")) : not_supported;
}

int nvmlDeviceGetMemoryInfo(Handle gpu, nvml::Memory* memory) {
  memory->total = number(gpu_of(gpu), "total") / (unit_of(gpu) == 0 ? 1 : number(gpu_of(gpu), "mig"));
  memory->used = take_used(gpu_of(gpu));
  return static_cast<int>(number(gpu_of(gpu), "status"));
}

int nvmlDeviceGetUtilizationRates(Handle gpu, nvml::Utilization* rates) {
  return answer_busy_percent(gpu_of(gpu), &rates->gpu);
}

int nvmlDeviceGetComputeMode(Handle gpu, int* mode) { return answer(mode, number(gpu_of(gpu), "mode")); }

int nvmlDeviceGetTotalEccErrors(Handle gpu, int, int, std::uint64_t* errors) {
  return answer(errors, number(gpu_of(gpu), "ecc"));
}

int nvmlDeviceGetMigMode(Handle gpu, unsigned* now, unsigned* pending) {
  *pending = access(path_of(gpu_of(gpu), "mig").c_str(), F_OK) == 0 ? 1 : 0;
  return answer(now, *pending);
}

int nvmlDeviceGetMaxMigDeviceCount(Handle, unsigned* limit) { return answer(limit, 7); }

int nvmlDeviceGetMigDeviceHandleByIndex(Handle gpu, unsigned index, Handle* instance) {
  constexpr int not_found = 6;
  return index < number(gpu_of(gpu), "mig") ? answer(instance, handle_of(gpu_of(gpu), index + 1)) : not_found;
}
}
