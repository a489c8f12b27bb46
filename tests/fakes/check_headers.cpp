// Compiles only if agent/devices/vendor_api.hpp agrees with the vendors' own headers. `./dev headers` fetches
// those. That of AMD SMI is not packaged.

#include <string_view>
#include <type_traits>

#include <cuda.h>
#include <hip/hip_runtime_api.h>
#include <level_zero/ze_api.h>
#include <nvml.h>
#include <rocm_smi/rocm_smi.h>

#include "agent/devices/vendor_api.hpp"

namespace coord::devices {

/// Whether one can be passed for the other. What a pointer leads to must have room for the vendor's type,
/// unless it is opaque.
template <class Ours, class Theirs>
constexpr bool passes_as() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Own = std::remove_pointer_t<Ours>;
    using Other = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_void_v<Own>) {
      return true;
    } else {
      return std::is_class_v<Own> ? sizeof(Own) >= sizeof(Other) : sizeof(Own) == sizeof(Other);
    }
  } else {
    // An enumeration of flags may be narrower: both travel in one register.
    return !std::is_pointer_v<Ours> && !std::is_pointer_v<Theirs> &&
           (std::is_enum_v<Theirs> ? sizeof(Ours) >= sizeof(Theirs) : sizeof(Ours) == sizeof(Theirs));
  }
}

template <class Result, class... Ours, class TheirResult, class... Theirs>
constexpr bool agrees(Symbol<Result(Ours...)> symbol, std::string_view name, TheirResult (*)(Theirs...)) {
  return symbol.name == name && passes_as<Result, TheirResult>() && (passes_as<Ours, Theirs>() && ...);
}

#define CALL(ours, theirs) static_assert(agrees(ours, #theirs, theirs))
#define VALUE(ours, theirs) static_assert((ours) == static_cast<long long>(theirs))
#define FIELD(Ours, ours, Theirs, theirs) static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))

CALL(rsmi::init, rsmi_init);
CALL(rsmi::count, rsmi_num_monitor_devices);
CALL(rsmi::pci_id, rsmi_dev_pci_id_get);
CALL(rsmi::name, rsmi_dev_name_get);
CALL(rsmi::memory_total, rsmi_dev_memory_total_get);
CALL(rsmi::memory_used, rsmi_dev_memory_usage_get);
CALL(rsmi::busy_percent, rsmi_dev_busy_percent_get);
CALL(rsmi::ecc_count, rsmi_dev_ecc_count_get);
CALL(rsmi::events_init, rsmi_event_notification_init);
CALL(rsmi::events_mask, rsmi_event_notification_mask_set);
CALL(rsmi::events_get, rsmi_event_notification_get);
VALUE(amd_vram, RSMI_MEM_TYPE_VRAM);
VALUE(amd_reset_begins, RSMI_EVT_NOTIF_GPU_PRE_RESET);
VALUE(amd_reset_ends, RSMI_EVT_NOTIF_GPU_POST_RESET);
VALUE(amd_reset_events,
      RSMI_EVENT_MASK_FROM_INDEX(amd_reset_begins) | RSMI_EVENT_MASK_FROM_INDEX(amd_reset_ends));
VALUE(rsmi::memory_block, RSMI_GPU_BLOCK_UMC);
FIELD(rsmi::Event, kind, rsmi_evt_notification_data_t, event);
FIELD(AmdErrorCount, uncorrectable, rsmi_error_count_t, uncorrectable_err);

CALL(nvml::init, nvmlInit_v2);
CALL(nvml::driver_version, nvmlSystemGetDriverVersion);
CALL(nvml::count, nvmlDeviceGetCount_v2);
CALL(nvml::handle, nvmlDeviceGetHandleByIndex_v2);
CALL(nvml::pci, nvmlDeviceGetPciInfo_v3);
CALL(nvml::uuid, nvmlDeviceGetUUID);
CALL(nvml::name, nvmlDeviceGetName);
CALL(nvml::capability, nvmlDeviceGetCudaComputeCapability);
CALL(nvml::minor_number, nvmlDeviceGetMinorNumber);
CALL(nvml::numa_node, nvmlDeviceGetNumaNodeId);
CALL(nvml::memory, nvmlDeviceGetMemoryInfo);
CALL(nvml::utilization, nvmlDeviceGetUtilizationRates);
CALL(nvml::compute_mode, nvmlDeviceGetComputeMode);
CALL(nvml::ecc_count, nvmlDeviceGetTotalEccErrors);
CALL(nvml::mig_mode, nvmlDeviceGetMigMode);
CALL(nvml::mig_limit, nvmlDeviceGetMaxMigDeviceCount);
CALL(nvml::mig_handle, nvmlDeviceGetMigDeviceHandleByIndex);
VALUE(nvml::no_permission, NVML_ERROR_NO_PERMISSION);
VALUE(nvml::gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
VALUE(nvml::reset_required, NVML_ERROR_RESET_REQUIRED);
VALUE(nvml::uncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED);
VALUE(nvml::since_driver_load, NVML_VOLATILE_ECC);
VALUE(nvml::any_processes, NVML_COMPUTEMODE_DEFAULT);
FIELD(nvml::Utilization, gpu, nvmlUtilization_t, gpu);
FIELD(nvml::Pci, bus, nvmlPciInfo_t, bus);
FIELD(nvml::Pci, id, nvmlPciInfo_t, pciDeviceId);
FIELD(nvml::Memory, used, nvmlMemory_t, used);

CALL(cuda::init, cuInit);
CALL(cuda::version, cuDriverGetVersion);
CALL(cuda::count, cuDeviceGetCount);
CALL(cuda::device, cuDeviceGet);
CALL(cuda::pci, cuDeviceGetPCIBusId);
CALL(cuda::uuid, cuDeviceGetUuid_v2);
CALL(cuda::retain_context, cuDevicePrimaryCtxRetain);
CALL(cuda::set_context, cuCtxSetCurrent);
CALL(cuda::allocate, cuMemAlloc_v2);
CALL(cuda::copy_in, cuMemcpyHtoD_v2);
CALL(cuda::copy_out, cuMemcpyDtoH_v2);
CALL(cuda::error_name, cuGetErrorName);
VALUE(cuda::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
VALUE(cuda::stub_library, CUDA_ERROR_STUB_LIBRARY);
VALUE(cuda::device_unavailable, CUDA_ERROR_DEVICE_UNAVAILABLE);
VALUE(cuda::no_device, CUDA_ERROR_NO_DEVICE);
VALUE(cuda::driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
VALUE(cuda::compatibility_unsupported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);

CALL(hip::init, hipInit);
CALL(hip::version, hipRuntimeGetVersion);
CALL(hip::count, hipGetDeviceCount);
CALL(hip::pci, hipDeviceGetPCIBusId);
CALL(hip::set_device, hipSetDevice);
// It has a template beside it.
static_assert(agrees(hip::allocate, "hipMalloc", static_cast<hipError_t (*)(void**, size_t)>(hipMalloc)));
CALL(hip::copy, hipMemcpy);
CALL(hip::error_name, hipGetErrorName);
VALUE(hip::out_of_memory, hipErrorOutOfMemory);
VALUE(hip::to_device, hipMemcpyHostToDevice);
VALUE(hip::to_host, hipMemcpyDeviceToHost);

CALL(ze::init, zeInit);
CALL(ze::drivers, zeDriverGet);
CALL(ze::devices, zeDeviceGet);
CALL(ze::pci, zeDevicePciGetPropertiesExt);
CALL(ze::create_context, zeContextCreate);
CALL(ze::allocate, zeMemAllocDevice);
CALL(ze::create_list, zeCommandListCreateImmediate);
CALL(ze::copy, zeCommandListAppendMemoryCopy);
VALUE(ze::gpus_only, ZE_INIT_FLAG_GPU_ONLY);
VALUE(ze::out_of_memory, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
VALUE(ze::Pci{}.type, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
VALUE(ze::ContextOptions{}.type, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
VALUE(ze::MemoryOptions{}.type, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
VALUE(ze::QueueOptions{}.type, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
VALUE(ze::QueueOptions{}.mode, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
FIELD(ze::Pci, bus, ze_pci_ext_properties_t, address.bus);
FIELD(ze::QueueOptions, mode, ze_command_queue_desc_t, mode);

}  // namespace coord::devices
