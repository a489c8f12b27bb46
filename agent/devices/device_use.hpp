#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.hpp"
#include "common/model/messages.hpp"

namespace coord::devices {

class DeviceTracker;

/// One attempt's stay on its devices. While it lasts, no other agent on this host can take them.
///
///     DeviceUse device_use = machine.occupy(lease);
///     if (!device_use.refusals().empty()) -> hand the attempt back
///     while the job runs, and after a test has failed: device_use.sample()
///     once its processes are gone: while (!device_use.settled()) wait for DeviceUse::settle_period
///     then: device_use.leak(), device_use.peak_bytes(), and a last device_use.sample()
///
/// What any call finds out about a device's health has been told to the `DeviceTracker`'s listener when it
/// returns. One thread uses it. No call waits more than a few seconds, and only the first that a library
/// hangs in.
class DeviceUse {
 public:
  static constexpr Seconds sample_period{0.25};
  static constexpr Seconds settle_period{0.05};

  DeviceUse(DeviceTracker& watch, const std::vector<int>& devices);
  DeviceUse(DeviceUse&& other) noexcept;
  DeviceUse& operator=(DeviceUse&&) = delete;
  ~DeviceUse();

  /// The devices that are sick, or that someone else has filled or locked. If there is one, nothing is held.
  const std::vector<msg::DeviceHealth>& refusals() const { return refusals_; }

  /// False if `sample` has nothing to look at, so that the caller need not wake up for it.
  bool watched() const;
  /// Notes the memory in use, and looks for faults and resets.
  void sample();
  /// The part of `sample` that is cheap enough for every test.
  void notice_resets();
  /// The most that the attempt used on one device. Nothing if that is unknown, as on a shared GPU.
  std::optional<std::uint64_t> peak_bytes() const;

  /// The part of the time since `restart_busy_time` in which its first device was busy, if that can be read.
  std::optional<int> busy_percent() const;
  void restart_busy_time();

  /// Whether memory is back at its baseline, or the wait for that is over. The first call starts the wait.
  bool settled();
  /// After `settled`: "left 2.0 GiB in use on GPU 1 (0000:43:00.0)", for a warning on the file.
  std::optional<std::string> leak() const;

 private:
  struct Stay {
    int device = 0;
    std::uint64_t arrivals =
        0;  ///< The device's count, so that company can be noticed. 0 if it began in some.
    std::optional<std::uint64_t> peak_bytes;
    std::uint64_t left_bytes = 0;

    void note_use(std::uint64_t arrivals_now, std::optional<std::uint64_t> bytes);
  };

  void leave();

  DeviceTracker* tracker_;
  std::vector<Stay> stays_;
  std::vector<msg::DeviceHealth> refusals_;
  std::optional<Seconds> deadline_;
  Seconds sampled_at_ = monotonic_now();
  Seconds watched_time_{};
  Seconds busy_time_{};
};

}  // namespace coord::devices
