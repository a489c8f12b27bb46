#pragma once

#include <cstddef>
#include <cstdint>

// The few calls that coord makes into vendor libraries, declared here so that no vendor SDK is needed to
// build. Every call gives 0 on success. Structures that grow between versions have room to spare.

namespace coord::devices {

template <class Signature>
struct Symbol {
  const char* name;
};

using Handle = void*;

/// Starts alike in ROCm SMI and AMD SMI.
struct AmdErrorCount {
  std::uint64_t correctable;
  std::uint64_t uncorrectable;
  std::uint64_t spare[14];
};

constexpr int amd_vram = 0;
constexpr int amd_reset_begins = 3;
constexpr int amd_reset_ends = 4;
constexpr std::uint64_t amd_reset_events = 1U << (amd_reset_begins - 1) | 1U << (amd_reset_ends - 1);

namespace rsmi {

struct Event {
  std::uint32_t device;
  int kind;
  char message[1024];
};

constexpr std::uint64_t memory_block = 1;

constexpr Symbol<int(std::uint64_t)> init{"rsmi_init"};
constexpr Symbol<int(std::uint32_t*)> count{"rsmi_num_monitor_devices"};
constexpr Symbol<int(std::uint32_t, std::uint64_t*)> pci_id{"rsmi_dev_pci_id_get"};
constexpr Symbol<int(std::uint32_t, char*, std::size_t)> name{"rsmi_dev_name_get"};
constexpr Symbol<int(std::uint32_t, int, std::uint64_t*)> memory_total{"rsmi_dev_memory_total_get"};
constexpr Symbol<int(std::uint32_t, int, std::uint64_t*)> memory_used{"rsmi_dev_memory_usage_get"};
constexpr Symbol<int(std::uint32_t, std::uint32_t*)> busy_percent{"rsmi_dev_busy_percent_get"};
constexpr Symbol<int(std::uint32_t, std::uint64_t, AmdErrorCount*)> ecc_count{"rsmi_dev_ecc_count_get"};
constexpr Symbol<int(std::uint32_t)> events_init{"rsmi_event_notification_init"};
constexpr Symbol<int(std::uint32_t, std::uint64_t)> events_mask{"rsmi_event_notification_mask_set"};
constexpr Symbol<int(int, std::uint32_t*, Event*)> events_get{"rsmi_event_notification_get"};

}  // namespace rsmi

namespace amdsmi {

struct Event {
  Handle device;
  int kind;
  char message[1024];
};

struct Activity {
  std::uint32_t busy_percent;
  std::uint32_t spare[63];
};

constexpr std::uint64_t gpus_only = 2;

constexpr Symbol<int(std::uint64_t)> init{"amdsmi_init"};
constexpr Symbol<int(std::uint32_t*, Handle*)> sockets{"amdsmi_get_socket_handles"};
constexpr Symbol<int(Handle, std::uint32_t*, Handle*)> processors{"amdsmi_get_processor_handles"};
constexpr Symbol<int(Handle, std::uint64_t*)> pci_id{"amdsmi_get_gpu_bdf_id"};
constexpr Symbol<int(Handle, int, std::uint64_t*)> memory_total{"amdsmi_get_gpu_memory_total"};
constexpr Symbol<int(Handle, int, std::uint64_t*)> memory_used{"amdsmi_get_gpu_memory_usage"};
constexpr Symbol<int(Handle, Activity*)> activity{"amdsmi_get_gpu_activity"};
constexpr Symbol<int(Handle, AmdErrorCount*)> ecc_count{"amdsmi_get_gpu_total_ecc_count"};
constexpr Symbol<int(Handle)> events_init{"amdsmi_init_gpu_event_notification"};
constexpr Symbol<int(Handle, std::uint64_t)> events_mask{"amdsmi_set_gpu_event_notification_mask"};
constexpr Symbol<int(int, std::uint32_t*, Event*)> events_get{"amdsmi_get_gpu_event_notification"};

}  // namespace amdsmi

namespace nvml {

struct Pci {
  char legacy_bus_id[16];
  unsigned domain, bus, device, id, subsystem;
  char bus_id[32];
};

struct Memory {
  std::uint64_t total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

constexpr auto file = "libnvidia-ml.so.1";

constexpr int no_permission = 4;
constexpr int gpu_is_lost = 15;
constexpr int reset_required = 16;
constexpr int uncorrected = 1;
constexpr int since_driver_load = 0;
constexpr int any_processes = 0;  ///< The compute mode in which several may use a GPU.

constexpr Symbol<int()> init{"nvmlInit_v2"};
constexpr Symbol<int(char*, unsigned)> driver_version{"nvmlSystemGetDriverVersion"};
constexpr Symbol<int(unsigned*)> count{"nvmlDeviceGetCount_v2"};
constexpr Symbol<int(unsigned, Handle*)> handle{"nvmlDeviceGetHandleByIndex_v2"};
constexpr Symbol<int(Handle, Pci*)> pci{"nvmlDeviceGetPciInfo_v3"};
constexpr Symbol<int(Handle, char*, unsigned)> uuid{"nvmlDeviceGetUUID"};
constexpr Symbol<int(Handle, char*, unsigned)> name{"nvmlDeviceGetName"};
constexpr Symbol<int(Handle, int*, int*)> capability{"nvmlDeviceGetCudaComputeCapability"};
constexpr Symbol<int(Handle, unsigned*)> minor_number{"nvmlDeviceGetMinorNumber"};
constexpr Symbol<int(Handle, unsigned*)> numa_node{"nvmlDeviceGetNumaNodeId"};
constexpr Symbol<int(Handle, Memory*)> memory{"nvmlDeviceGetMemoryInfo"};
constexpr Symbol<int(Handle, Utilization*)> utilization{"nvmlDeviceGetUtilizationRates"};
constexpr Symbol<int(Handle, int*)> compute_mode{"nvmlDeviceGetComputeMode"};
constexpr Symbol<int(Handle, int, int, std::uint64_t*)> ecc_count{"nvmlDeviceGetTotalEccErrors"};
constexpr Symbol<int(Handle, unsigned*, unsigned*)> mig_mode{"nvmlDeviceGetMigMode"};
constexpr Symbol<int(Handle, unsigned*)> mig_limit{"nvmlDeviceGetMaxMigDeviceCount"};
constexpr Symbol<int(Handle, unsigned, Handle*)> mig_handle{"nvmlDeviceGetMigDeviceHandleByIndex"};

}  // namespace nvml

namespace cuda {

using Address = unsigned long long;

struct Uuid {
  unsigned char bytes[16];
};

constexpr auto file = "libcuda.so.1";

constexpr int out_of_memory = 2;
constexpr int stub_library = 34;
constexpr int device_unavailable = 46;
constexpr int no_device = 100;
constexpr int driver_mismatch = 803;
constexpr int compatibility_unsupported = 804;

constexpr Symbol<int(unsigned)> init{"cuInit"};
constexpr Symbol<int(int*)> version{"cuDriverGetVersion"};
constexpr Symbol<int(int*)> count{"cuDeviceGetCount"};
constexpr Symbol<int(int*, int)> device{"cuDeviceGet"};
constexpr Symbol<int(char*, int, int)> pci{"cuDeviceGetPCIBusId"};
constexpr Symbol<int(Uuid*, int)> uuid{"cuDeviceGetUuid_v2"};
constexpr Symbol<int(Handle*, int)> retain_context{"cuDevicePrimaryCtxRetain"};
constexpr Symbol<int(Handle)> set_context{"cuCtxSetCurrent"};
constexpr Symbol<int(Address*, std::size_t)> allocate{"cuMemAlloc_v2"};
constexpr Symbol<int(Address, const void*, std::size_t)> copy_in{"cuMemcpyHtoD_v2"};
constexpr Symbol<int(void*, Address, std::size_t)> copy_out{"cuMemcpyDtoH_v2"};
constexpr Symbol<int(int, const char**)> error_name{"cuGetErrorName"};

}  // namespace cuda

namespace hip {

constexpr int out_of_memory = 2;
constexpr int to_device = 1;
constexpr int to_host = 2;

constexpr Symbol<int(unsigned)> init{"hipInit"};
constexpr Symbol<int(int*)> version{"hipRuntimeGetVersion"};
constexpr Symbol<int(int*)> count{"hipGetDeviceCount"};
constexpr Symbol<int(char*, int, int)> pci{"hipDeviceGetPCIBusId"};
constexpr Symbol<int(int)> set_device{"hipSetDevice"};
constexpr Symbol<int(void**, std::size_t)> allocate{"hipMalloc"};
constexpr Symbol<int(void*, const void*, std::size_t, int)> copy{"hipMemcpy"};
constexpr Symbol<const char*(int)> error_name{"hipGetErrorName"};

}  // namespace hip

namespace ze {

struct Pci {
  int type = 0x10008;
  void* next = nullptr;
  std::uint32_t domain = 0, bus = 0, device = 0, function = 0;
  std::uint64_t speed[2]{};
};

struct ContextOptions {
  int type = 0xd;
  const void* next = nullptr;
  std::uint32_t flags = 0;
};

struct MemoryOptions {
  int type = 0x15;
  const void* next = nullptr;
  std::uint32_t flags = 0, ordinal = 0;
};

struct QueueOptions {
  int type = 0xe;
  const void* next = nullptr;
  std::uint32_t ordinal = 0, index = 0, flags = 0;
  int mode = 1;  ///< Synchronous.
  int priority = 0;
};

constexpr auto file = "libze_loader.so.1";

constexpr std::uint32_t gpus_only = 1;
constexpr int out_of_memory = 0x70000003;

constexpr Symbol<int(std::uint32_t)> init{"zeInit"};
constexpr Symbol<int(std::uint32_t*, Handle*)> drivers{"zeDriverGet"};
constexpr Symbol<int(Handle, std::uint32_t*, Handle*)> devices{"zeDeviceGet"};
constexpr Symbol<int(Handle, Pci*)> pci{"zeDevicePciGetPropertiesExt"};
constexpr Symbol<int(Handle, const ContextOptions*, Handle*)> create_context{"zeContextCreate"};
constexpr Symbol<int(Handle, const MemoryOptions*, std::size_t, std::size_t, Handle, void**)> allocate{
    "zeMemAllocDevice"};
constexpr Symbol<int(Handle, Handle, const QueueOptions*, Handle*)> create_list{
    "zeCommandListCreateImmediate"};
constexpr Symbol<int(Handle, void*, const void*, std::size_t, Handle, std::uint32_t, Handle*)> copy{
    "zeCommandListAppendMemoryCopy"};

}  // namespace ze

}  // namespace coord::devices
