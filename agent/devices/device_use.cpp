#include "agent/devices/device_use.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "agent/devices/device_tracker.hpp"

namespace coord::devices {
namespace {

/// Drivers and displays change their own use by about this much.
constexpr std::uint64_t noise_bytes = 64 << 20;

}  // namespace

void DeviceUse::Stay::note_use(std::uint64_t arrivals_now, std::optional<std::uint64_t> bytes) {
  const bool alone = arrivals_now == arrivals;
  peak_bytes = alone ? std::max(peak_bytes, bytes) : std::nullopt;
}

DeviceUse::DeviceUse(DeviceTracker& watch, const std::vector<int>& devices) : tracker_(&watch) {
  for (const int device : devices) {
    const DeviceTracker::Sight sight = watch.arrive(device);
    if (sight.health.health == msg::Health::ready) {
      stays_.push_back({.device = device, .arrivals = sight.holders == 1 ? sight.arrivals : 0});
    } else {
      refusals_.push_back(sight.health);
    }
  }
  if (!refusals_.empty()) leave();
}

DeviceUse::DeviceUse(DeviceUse&& other) noexcept
    : tracker_(other.tracker_),
      stays_(std::exchange(other.stays_, {})),
      refusals_(std::move(other.refusals_)),
      deadline_(other.deadline_) {}

DeviceUse::~DeviceUse() { leave(); }

void DeviceUse::leave() {
  for (const Stay& stay : std::exchange(stays_, {})) tracker_->leave(stay.device);
}

bool DeviceUse::watched() const {
  return std::ranges::any_of(stays_,
                             [&](const Stay& stay) { return tracker_->gpu(stay.device).sensor != nullptr; });
}

void DeviceUse::sample() {
  const Seconds now = monotonic_now();
  const Seconds passed = now - std::exchange(sampled_at_, now);
  for (Stay& stay : stays_) {
    const DeviceTracker::Sight sight = tracker_->look(stay.device);
    stay.note_use(sight.arrivals, sight.added_bytes);
    if (&stay != &stays_.front() || !sight.busy_percent) continue;
    watched_time_ += passed;
    busy_time_ += passed * *sight.busy_percent / 100;
  }
}

std::optional<int> DeviceUse::busy_percent() const {
  if (watched_time_ <= Seconds(0) || !peak_bytes()) return std::nullopt;
  return static_cast<int>(std::lround(100 * (busy_time_ / watched_time_)));
}

void DeviceUse::restart_busy_time() {
  sampled_at_ = monotonic_now();
  watched_time_ = busy_time_ = {};
}

void DeviceUse::notice_resets() { tracker_->notice_resets(); }

std::optional<std::uint64_t> DeviceUse::peak_bytes() const {
  std::optional<std::uint64_t> peak;
  for (const Stay& stay : stays_) peak = std::max(peak, stay.peak_bytes);
  return peak;
}

bool DeviceUse::settled() {
  if (!deadline_) deadline_ = monotonic_now() + tracker_->clean_limit();
  bool clean = true;
  for (Stay& stay : stays_) {
    const DeviceTracker::Sight sight = tracker_->look(stay.device);
    stay.note_use(sight.arrivals, sight.added_bytes);
    // Of several who share a GPU the last one waits, and none is blamed.
    const bool dirty = sight.holders == 1 && sight.added_bytes > noise_bytes;
    stay.left_bytes = dirty && sight.arrivals == stay.arrivals ? *sight.added_bytes : 0;
    if (dirty) clean = false;
  }
  return clean || monotonic_now() >= *deadline_;
}

std::optional<std::string> DeviceUse::leak() const {
  Strings leaks;
  for (const Stay& stay : stays_) {
    if (stay.left_bytes == 0) continue;
    leaks.push_back(fmt::format("{} in use on GPU {} ({})", format_bytes(stay.left_bytes), stay.device,
                                tracker_->gpu(stay.device).device.pci));
  }
  return leaks.empty() ? std::nullopt : std::optional("left " + join(leaks, " and "));
}

}  // namespace coord::devices
