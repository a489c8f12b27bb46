#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "coordinator/schedule/occupancy.hpp"
#include "coordinator/schedule/place.hpp"

namespace coord::schedule {

enum class DeviceState {
  ready,
  occupied,   ///< By someone else, for now.
  suspected,  ///< Rests while its failures are tried elsewhere.
  retired,
};

/// Whether to judge by what is there now, or also by what may come back.
enum class Horizon { now, later };

/// Devices that could serve a job together, one list per architecture. An empty list stands for the CPU.
using DeviceGroups = std::vector<std::vector<int>>;

/// One node's slots, devices and locks, and which of them are held.
class NodeSlots {
 public:
  NodeSlots(NodeId id, const Offer& offer, Facts facts);

  const Offer& offer() const { return offer_; }
  DeviceState state(int device) const { return states_.at(device); }
  void set_state(int device, DeviceState state) { states_.at(device) = state; }
  void set_resetting(int device, bool resetting);
  void retire_slot(int slot);
  void count_starting(int change) { occupancy_.count_starting(change); }
  void limit_workers(int device, int most);

  /// Where the job could run, whether or not that is free.
  DeviceGroups candidates(const Needs& needs, const Resources& avoid, Horizon horizon) const;
  /// How many such jobs could run on those at once.
  int capacity(const Needs& needs, const DeviceGroups& groups) const;

  /// Whether the locks and the CPU slots that the job needs are free, or the whole node if it needs that.
  bool admits(const Needs& needs) const;
  /// On one of the job's candidates, and not on the `reserved` GPU.
  std::optional<Lease> free_lease(const Needs& needs, const std::vector<int>& devices,
                                  std::optional<Resource> reserved) const;
  /// `change` is 1 to take the lease, and -1 to give it back.
  void hold(const Lease& lease, const Needs& needs, int change);
  /// Whether a job may follow the one that holds the lease.
  bool may_keep(const Lease& lease) const;

  int free_shares(int device) const;
  int busy_slots() const;
  bool has_free_gpu() const;
  bool has_free_cpu() const;

 private:
  std::span<const int> shares_of(int device) const;
  int cpu_slots_for(const Needs& needs) const;

  NodeId id_;
  Offer offer_;
  Facts facts_;
  std::vector<DeviceState> states_;
  std::vector<int> holders_;  ///< Per slot: 0 if it is free.
  Occupancy occupancy_;
  std::set<int> retired_slots_;
  std::set<int> resetting_;
  std::set<std::string> locks_;
  int cpu_slots_claimed_ = 0;
};

}  // namespace coord::schedule
