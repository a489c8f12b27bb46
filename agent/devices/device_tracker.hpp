#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "agent/devices/inventory.hpp"
#include "agent/devices/library.hpp"
#include "common/model/messages.hpp"

namespace coord::devices {

/// Knows who is on each device, what it held when they came, and whether it can take work. Safe for many
/// threads.
class DeviceTracker {
 public:
  struct Sight {
    msg::DeviceHealth health;
    std::optional<std::uint64_t> added_bytes;  ///< In use beyond the baseline.
    int holders = 0;
    std::uint64_t arrivals = 0;  ///< Tenants ever.
    std::optional<unsigned> busy_percent;
  };

  /// Hears of each change of health. It is called while the device is locked, so changes come in their true
  /// order, and before any thread can act on them.
  using Listener = std::function<void(const msg::DeviceHealth&)>;

  /// `clean_limit` is how long memory may take to return to its baseline.
  DeviceTracker(const Inventory& inventory, Seconds clean_limit);

  /// For the length of a run. Either may be empty.
  void connect(Listener listener, ResetEvents resets);
  /// Also forgets what proofs have found, since the next run tries anew.
  void disconnect();

  /// Adds a holder, unless the health that it gives is not `ready`. The first takes the host-wide lock and
  /// sets the baseline.
  Sight arrive(int device);
  void leave(int device);
  Sight look(int device);
  /// The health that `arrive` would give.
  msg::DeviceHealth vet(int device);
  void notice_resets();
  /// Also notices whether a device that was refused as occupied is free again.
  void review();

  /// The device takes no holder until it has been proved.
  void require_proof(int device);
  /// Takes the device for a proof, if it needs one and nobody is on it. Call `end_proof` afterwards.
  bool begin_proof(int device);
  /// With `occupied`, or if the driver has reset it meanwhile, it still needs one.
  void end_proof(const msg::DeviceHealth& outcome);

  const Gpu& gpu(int device) const { return inventory_.gpus.at(device); }
  Seconds clean_limit() const { return clean_limit_; }

 private:
  struct State {
    std::mutex mutex;
    int holders = 0;
    std::uint64_t arrivals = 0;
    Fd lock;
    std::optional<std::uint64_t> baseline_bytes;
    std::optional<std::uint64_t> known_errors;
    std::string sickness;                       ///< For as long as the agent lives.
    std::optional<msg::DeviceHealth> unproved;  ///< Why it takes no holder. With `sick`, for this run.
    msg::Health told = msg::Health::ready;
    std::set<std::string> resets_under_way;  ///< By the address that the driver named.
    Seconds reset_ends_by{};                 ///< In case it never tells of their end.
    int resets_since_proof_began = 0;
    int proofs_cut_short = 0;
  };

  Sight admit(int device, State& state);
  Reading read(int device, State& state);
  std::optional<std::string> take_over(int device, State& state, const Reading& reading);
  void fall_sick(int device, State& state, const std::string& reason);
  void note_reset(int device, const ResetEvent& event);
  void tell(State& state, const msg::DeviceHealth& health);
  static Sight sight_of(int device, const State& state, const Reading& reading);

  const Inventory& inventory_;
  Seconds clean_limit_;
  std::deque<State> states_;
  // They are locked in this order: the resets, one device, the listener.
  std::mutex resets_mutex_;
  ResetEvents resets_;
  std::mutex listener_mutex_;
  Listener listener_;
};

}  // namespace coord::devices
