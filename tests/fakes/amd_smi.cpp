#include "tests/fakes/script.hpp"

using namespace coord::devices;
using namespace coord::fakes;

extern "C" {

int amdsmi_init(std::uint64_t) {
  hang_on(0, "hang_at_start");
  return 0;
}

int amdsmi_get_socket_handles(std::uint32_t* count, Handle* sockets) {
  if (!sockets) return answer(count, gpu_count());
  for (std::uint32_t gpu = 0; gpu < *count; ++gpu) sockets[gpu] = handle_of(gpu);
  return 0;
}

int amdsmi_get_processor_handles(Handle socket, std::uint32_t* count, Handle* processors) {
  if (processors) *processors = socket;
  return answer(count, 1);
}

int amdsmi_get_gpu_bdf_id(Handle gpu, std::uint64_t* id) {
  return answer(id, number(gpu_of(gpu), "bus") << 8);
}

int amdsmi_get_gpu_memory_total(Handle gpu, int, std::uint64_t* bytes) {
  return answer(bytes, number(gpu_of(gpu), "total"));
}

int amdsmi_get_gpu_memory_usage(Handle gpu, int, std::uint64_t* bytes) {
  return answer(bytes, take_used(gpu_of(gpu)));
}

int amdsmi_get_gpu_activity(Handle gpu, amdsmi::Activity* activity) {
  return answer_busy_percent(gpu_of(gpu), &activity->busy_percent);
}

int amdsmi_get_gpu_total_ecc_count(Handle gpu, AmdErrorCount* errors) {
  return answer(&errors->uncorrectable, number(gpu_of(gpu), "ecc"));
}

int amdsmi_init_gpu_event_notification(Handle) { return hold_kfd(); }
int amdsmi_set_gpu_event_notification_mask(Handle, std::uint64_t) { return 0; }

int amdsmi_get_gpu_event_notification(int, std::uint32_t* count, amdsmi::Event* event) {
  std::uint32_t gpu = 0;
  *count = take_reset_event(gpu, event->kind) ? 1 : 0;
  return answer(&event->device, handle_of(gpu));
}
}
