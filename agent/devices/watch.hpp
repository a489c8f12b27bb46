#pragma once

#include <deque>
#include <mutex>

#include "agent/devices/inventory.hpp"
#include "common/model/messages.hpp"

namespace coord::devices {

/// Knows who is on each device, what it held when they came, and whether it is sick. Safe for many threads.
class Watch {
 public:
  struct Sight {
    msg::DeviceHealth health;
    std::optional<std::uint64_t> added_bytes;  ///< In use beyond the baseline.
    int tenants = 0;
    std::uint64_t arrivals = 0;  ///< Tenants ever.
  };

  /// `clean_limit` is how long memory may take to return to its baseline.
  Watch(const Inventory& inventory, Seconds clean_limit);

  /// Adds a tenant, unless the health that it gives is not `ready`. The first takes the host-wide lock and
  /// sets the baseline.
  Sight arrive(int device);
  void leave(int device);
  Sight look(int device);
  /// The health that `arrive` would give.
  msg::DeviceHealth vet(int device);

  const Gpu& gpu(int device) const { return inventory_.gpus.at(device); }
  Seconds clean_limit() const { return clean_limit_; }

 private:
  struct State {
    std::mutex mutex;
    int tenants = 0;
    std::uint64_t arrivals = 0;
    Fd lock;
    std::optional<std::uint64_t> baseline_bytes;
    std::optional<std::uint64_t> known_errors;
    std::string sickness;
  };

  Sight admit(int device, State& state) const;
  Reading read(int device, State& state) const;
  std::optional<std::string> take_over(int device, State& state, const Reading& reading) const;
  static Sight sight_of(int device, const State& state, const Reading& reading);

  const Inventory& inventory_;
  Seconds clean_limit_;
  std::deque<State> states_;
};

}  // namespace coord::devices
