#pragma once

#include <memory>
#include <string>

#include "agent/devices/confinement.hpp"
#include "agent/devices/device_use.hpp"
#include "agent/devices/masks.hpp"
#include "common/base/environment.hpp"
#include "common/cli/agent_options.hpp"
#include "common/model/device.hpp"

namespace coord::devices {

struct Inventory;

/// The GPUs and cores that this agent offers. Any thread may call any member.
class Machine {
 public:
  /// Throws an `Error` on an option that does not suit this machine, as if `--arch` or `--devices` leaves no
  /// GPU. `inherited` holds the visibility masks to stay within.
  explicit Machine(const cli::OfferOptions& options, const Environment& inherited = own_environment());
  /// Takes an empty inventory too.
  Machine(Inventory inventory, const cli::OfferOptions& options);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  ~Machine();

  const Inventory& inventory() const { return *inventory_; }
  /// Its name is empty.
  const Offer& offer() const { return offer_; }
  /// For the user, once: a dropped mask, a hanging library, a GPU that cannot be opened.
  const Strings& warnings() const;
  /// "nvidia 550.54"; empty if unknown.
  std::string driver() const;
  /// "env" or "namespace".
  std::string confinement_mode() const;

  /// Sets or unsets each of `visibility_variables()`.
  EnvChanges visibility(const Lease& lease) const;
  /// Cores and hidden device files. It goes with `visibility`: neither is right without the other.
  Confinement confinement(const Lease& lease) const;
  /// The lease's share of the cores, for `OMP_NUM_THREADS`.
  int threads(const Lease& lease) const;
  /// Where GPUs are shared, the variables that keep JAX and TensorFlow from taking most of one at once.
  Environment allocator_settings(const Lease& lease) const;

  /// Takes the lease's devices for one attempt. See `DeviceUse::refusals`. Free for a lease without devices.
  DeviceUse occupy(const Lease& lease);
  /// Whether `occupy` would succeed now.
  msg::DeviceHealth health(int device);
  DeviceTracker& watch() { return *tracker_; }
  /// False under `--no-proof`.
  bool proves_leases() const { return proves_leases_; }
  bool hides_files() const { return hiding_ != Hiding::none; }

 private:
  enum class Hiding { none, mount_namespace, user_namespace };

  Hiding choose_hiding(cli::Confine confine) const;
  Confinement hide_others(const Lease& lease, Hiding hiding) const;
  std::vector<int> cores_near(const Lease& lease) const;

  std::unique_ptr<Inventory> inventory_;
  std::unique_ptr<DeviceTracker> tracker_;
  Offer offer_;
  std::vector<int> allowed_cores_;
  int core_count_ = 1;
  bool binds_ = true;
  bool proves_leases_ = true;
  Hiding hiding_ = Hiding::none;
};

}  // namespace coord::devices
