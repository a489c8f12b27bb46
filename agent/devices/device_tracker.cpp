#include "agent/devices/device_tracker.hpp"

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

DeviceTracker::DeviceTracker(const Inventory& inventory, Seconds clean_limit)
    : inventory_(inventory), clean_limit_(clean_limit), states_(inventory.offered) {
  for (std::size_t device = 0; device < states_.size(); ++device)
    states_[device].sickness = inventory.gpus[device].fault;
}

void DeviceTracker::connect(Listener listener, ResetEvents resets) {
  const std::scoped_lock guard(resets_mutex_, listener_mutex_);
  listener_ = std::move(listener);
  resets_ = std::move(resets);
}

void DeviceTracker::disconnect() {
  connect({}, {});
  for (State& state : states_) {
    const std::lock_guard guard(state.mutex);
    state.unproved.reset();
    state.told = msg::Health::ready;
    state.resets_under_way.clear();
    state.proofs_cut_short = 0;
  }
}

DeviceTracker::Sight DeviceTracker::arrive(int device) {
  notice_resets();
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  Sight sight = admit(device, state);
  if (sight.health.health == msg::Health::ready) {
    sight.holders = ++state.holders;
    sight.arrivals = ++state.arrivals;
  }
  // Whoever sent this holder thinks that the device is free. Only of a reset may it just not have heard yet.
  if (sight.health.health == msg::Health::occupied) state.told = msg::Health::ready;
  tell(state, sight.health);
  if (state.holders == 0) state.lock.close();
  return sight;
}

void DeviceTracker::leave(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  if (--state.holders == 0) state.lock.close();
}

DeviceTracker::Sight DeviceTracker::look(int device) {
  notice_resets();
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  const Reading reading = read(device, state);
  return sight_of(device, state, reading);
}

msg::DeviceHealth DeviceTracker::vet(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  const Sight sight = admit(device, state);
  if (state.holders == 0) state.lock.close();
  return sight.health;
}

void DeviceTracker::review() {
  notice_resets();
  for (int device = 0; device < std::ssize(states_); ++device) {
    State& state = states_[device];
    const std::lock_guard guard(state.mutex);
    if (state.unproved || !state.sickness.empty()) {
      tell(state, sight_of(device, state, {}).health);
    } else if (state.told == msg::Health::occupied) {
      tell(state, admit(device, state).health);
      if (state.holders == 0) state.lock.close();
    }
  }
}

void DeviceTracker::require_proof(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  state.unproved = {device, msg::Health::occupied, "it has not been tried yet"};
}

bool DeviceTracker::begin_proof(int device) {
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  if (monotonic_now() >= state.reset_ends_by) state.resets_under_way.clear();
  if (!state.unproved || state.unproved->health == msg::Health::sick || state.holders > 0 ||
      !state.resets_under_way.empty()) {
    return false;
  }
  const auto obstacle = take_over(device, state, read(device, state));
  if (obstacle || !state.sickness.empty()) {
    if (obstacle) state.unproved = {device, msg::Health::occupied, *obstacle};
    state.lock.close();
    return false;
  }
  state.resets_since_proof_began = 0;
  ++state.holders;
  return true;
}

void DeviceTracker::end_proof(const msg::DeviceHealth& outcome) {
  constexpr int most_cut_short = 3;
  notice_resets();
  State& state = states_.at(outcome.device);
  const std::lock_guard guard(state.mutex);
  if (--state.holders == 0) state.lock.close();
  if (state.resets_since_proof_began == 0) {
    state.proofs_cut_short = 0;
    state.unproved = outcome.health == msg::Health::ready ? std::nullopt : std::optional(outcome);
  } else if (++state.proofs_cut_short >= most_cut_short) {
    state.unproved = {outcome.device, msg::Health::sick, "the driver keeps resetting it"};
  }
  tell(state, sight_of(outcome.device, state, {}).health);
}

void DeviceTracker::notice_resets() {
  // It stays locked until all is told, or another thread could report a failure before its cause.
  const std::lock_guard guard(resets_mutex_);
  if (!resets_) return;
  for (const ResetEvent& event : resets_()) {
    const Gpu* source = find_at(inventory_.gpus, event.pci);
    const std::uint64_t hive = source != nullptr ? source->hive : 0;
    // The one that the driver names comes first.
    for (const bool named : {true, false}) {
      for (int device = 0; device < std::ssize(states_); ++device) {
        const bool is_source = gpu(device).device.pci == event.pci;
        if (named ? is_source : !is_source && hive != 0 && gpu(device).hive == hive)
          note_reset(device, event);
      }
    }
  }
}

void DeviceTracker::note_reset(int device, const ResetEvent& event) {
  constexpr Seconds longest_reset{60};
  State& state = states_.at(device);
  const std::lock_guard guard(state.mutex);
  const bool is_source = gpu(device).device.pci == event.pci;
  if (event.is_over) {
    state.resets_under_way.erase(event.pci);
  } else {
    state.resets_under_way.insert(event.pci);
    state.reset_ends_by = monotonic_now() + longest_reset;
  }
  ++state.resets_since_proof_began;
  if (state.unproved && state.unproved->health != msg::Health::occupied) return;
  state.unproved = {
      device, msg::Health::reset,
      is_source ? "the driver has reset it" : "the driver has reset it, with the hive of " + event.pci};
  tell(state, sight_of(device, state, {}).health);
}

void DeviceTracker::tell(State& state, const msg::DeviceHealth& health) {
  const std::lock_guard guard(listener_mutex_);
  if (listener_ && std::exchange(state.told, health.health) != health.health) listener_(health);
}

void DeviceTracker::fall_sick(int device, State& state, const std::string& reason) {
  state.sickness = reason;
  tell(state, {device, msg::Health::sick, reason});
}

DeviceTracker::Sight DeviceTracker::admit(int device, State& state) {
  const Reading reading = read(device, state);
  const auto obstacle =
      state.holders == 0 && !state.unproved ? take_over(device, state, reading) : std::nullopt;
  Sight sight = sight_of(device, state, reading);
  if (obstacle && state.sickness.empty()) sight.health = {device, msg::Health::occupied, *obstacle};
  return sight;
}

Reading DeviceTracker::read(int device, State& state) {
  if (!gpu(device).sensor || !state.sickness.empty()) return {};
  Reading reading = gpu(device).sensor();
  if (gpu(device).shared_memory) reading.used_bytes.reset();
  // Errors from before the agent started may have been dealt with. Only new ones count.
  if (!state.known_errors) state.known_errors = reading.uncorrectable_errors;
  if (reading.uncorrectable_errors > state.known_errors)
    reading.fault = counted(*reading.uncorrectable_errors - *state.known_errors, "uncorrectable ECC error");
  if (!reading.fault.empty()) fall_sick(device, state, reading.fault);
  return reading;
}

std::optional<std::string> DeviceTracker::take_over(int device, State& state, const Reading& reading) {
  const Gpu& wanted = gpu(device);
  if (inventory_.dev && !wanted.file.empty() && state.sickness.empty()) {
    const fs::path file = *inventory_.dev / wanted.file;
    state.lock = Fd(open(file.c_str(), O_RDWR | O_CLOEXEC));
    if (!state.lock) {
      const bool lost = errno == ENOENT || errno == ENODEV || errno == ENXIO || errno == EIO;
      std::string reason = fmt::format("cannot open {}: {}", file.string(), errno_text());
      if (lost) fall_sick(device, state, reason);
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

DeviceTracker::Sight DeviceTracker::sight_of(int device, const State& state, const Reading& reading) {
  Sight sight{.health = state.unproved.value_or(msg::DeviceHealth{device}),
              .holders = state.holders,
              .arrivals = state.arrivals};
  // A library may give all ones for a figure that it lacks.
  if (reading.busy_percent <= 100U) sight.busy_percent = reading.busy_percent;
  if (!state.sickness.empty()) sight.health = {device, msg::Health::sick, state.sickness};
  if (reading.used_bytes && state.baseline_bytes)
    sight.added_bytes = *reading.used_bytes - std::min(*reading.used_bytes, *state.baseline_bytes);
  return sight;
}

}  // namespace coord::devices
