#include "agent/devices/watch.hpp"

#include <cerrno>

#include <fcntl.h>

#include "common/base/error.hpp"

namespace coord::devices {
namespace {

/// The lock is on a byte of the device file itself, since every user of the GPU can open that, and the
/// kernel drops it with the agent. Tiles, cores and MIG instances of one card take different bytes.
bool locked_by_another(const Fd& file, int unit) {
  const struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = unit, .l_len = 1};
  return fcntl(file.get(), F_OFD_SETLK, &byte) != 0 && (errno == EAGAIN || errno == EACCES);
}

}  // namespace

Watch::Watch(const Inventory& inventory, Seconds clean_limit)
    : inventory_(inventory), clean_limit_(clean_limit), states_(inventory.offered) {
  for (std::size_t device = 0; device < states_.size(); ++device)
    states_[device].sickness = inventory.gpus[device].fault;
}

Watch::Sight Watch::arrive(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  Sight sight = admit(device, state);
  if (sight.health.health == msg::Health::ready) {
    sight.tenants = ++state.tenants;
    sight.arrivals = ++state.arrivals;
  }
  if (state.tenants == 0) state.lock.close();
  return sight;
}

void Watch::leave(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  if (--state.tenants == 0) state.lock.close();
}

Watch::Sight Watch::look(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  const Reading reading = read(device, state);
  return sight_of(device, state, reading);
}

msg::DeviceHealth Watch::vet(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  const Sight sight = admit(device, state);
  if (state.tenants == 0) state.lock.close();
  return sight.health;
}

Watch::Sight Watch::admit(int device, State& state) const {
  const Reading reading = read(device, state);
  const auto obstacle = state.tenants == 0 ? take_over(device, state, reading) : std::nullopt;
  Sight sight = sight_of(device, state, reading);
  if (obstacle && state.sickness.empty()) sight.health = {device, msg::Health::occupied, *obstacle};
  return sight;
}

Reading Watch::read(int device, State& state) const {
  if (!gpu(device).sensor || !state.sickness.empty()) return {};
  Reading reading = gpu(device).sensor();
  if (gpu(device).shared_memory) reading.used_bytes.reset();
  state.sickness = reading.fault;
  // Errors from before the agent started may have been dealt with. Only new ones count.
  if (!state.known_errors) state.known_errors = reading.uncorrectable_errors;
  if (reading.uncorrectable_errors > state.known_errors)
    state.sickness = counted(*reading.uncorrectable_errors - *state.known_errors, "uncorrectable ECC error");
  return reading;
}

std::optional<std::string> Watch::take_over(int device, State& state, const Reading& reading) const {
  const Gpu& wanted = gpu(device);
  if (inventory_.dev && !wanted.file.empty() && state.sickness.empty()) {
    const fs::path file = *inventory_.dev / wanted.file;
    state.lock = Fd(open(file.c_str(), O_RDWR | O_CLOEXEC));
    if (!state.lock) {
      const bool lost = errno == ENOENT || errno == ENODEV || errno == ENXIO || errno == EIO;
      std::string reason = fmt::format("cannot open {}: {}", file.string(), errno_text());
      if (lost) state.sickness = reason;
      return reason;
    }
    if (locked_by_another(state.lock, wanted.unit)) return "another coord agent on this host is using it";
  }
  // A display or a driver always takes some.
  if (const auto total = wanted.device.memory_bytes; total && reading.used_bytes > *total / 2) {
    return fmt::format("another process holds {} of its {}", format_bytes(*reading.used_bytes),
                       format_bytes(*total));
  }
  state.baseline_bytes = reading.used_bytes;
  return std::nullopt;
}

Watch::Sight Watch::sight_of(int device, const State& state, const Reading& reading) {
  Sight sight{
      .health = {device, state.sickness.empty() ? msg::Health::ready : msg::Health::sick, state.sickness},
      .tenants = state.tenants,
      .arrivals = state.arrivals};
  if (reading.used_bytes && state.baseline_bytes)
    sight.added_bytes = *reading.used_bytes - std::min(*reading.used_bytes, *state.baseline_bytes);
  return sight;
}

}  // namespace coord::devices
