#include "tests/fakes/script.hpp"

using namespace coord::devices;
using namespace coord::fakes;

extern "C" {

int rsmi_init(std::uint64_t) {
  hang_on(0, "hang_at_start");
  return 0;
}

int rsmi_num_monitor_devices(std::uint32_t* count) { return answer(count, gpu_count()); }
int rsmi_dev_pci_id_get(std::uint32_t gpu, std::uint64_t* id) { return answer(id, number(gpu, "bus") << 8); }
int rsmi_dev_name_get(std::uint32_t, char* name, std::size_t size) { return answer_text(name, size, "Fake"); }

int rsmi_dev_memory_total_get(std::uint32_t gpu, int, std::uint64_t* bytes) {
  return answer(bytes, number(gpu, "total"));
}

int rsmi_dev_memory_usage_get(std::uint32_t gpu, int, std::uint64_t* bytes) {
  return answer(bytes, take_used(gpu));
}

int rsmi_dev_busy_percent_get(std::uint32_t gpu, std::uint32_t* percent) {
  return answer_busy_percent(gpu, percent);
}

int rsmi_dev_ecc_count_get(std::uint32_t gpu, std::uint64_t, AmdErrorCount* errors) {
  return answer(&errors->uncorrectable, number(gpu, "ecc"));
}

int rsmi_event_notification_init(std::uint32_t) { return hold_kfd(); }
int rsmi_event_notification_mask_set(std::uint32_t, std::uint64_t) { return 0; }

int rsmi_event_notification_get(int, std::uint32_t* count, rsmi::Event* event) {
  return answer(count, take_reset_event(event->device, event->kind));
}
}
