#include "coordinator/cluster/gpu_choice.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/base/glob.hpp"

namespace coord::cluster {
namespace {

bool is_chosen(const Device& device, const AgentChoice& choice) {
  const auto matches = [&](const std::string& pattern) {
    return wildcard_matches(to_lower(pattern), device.arch);
  };
  return (!choice.numbers || std::ranges::count(*choice.numbers, device.number.value_or(device.index)) > 0) &&
         (choice.architectures.empty() || std::ranges::any_of(choice.architectures, matches));
}

}  // namespace

NarrowedOffer::NarrowedOffer(const Offer& whole, const AgentChoice& choice)
    : offer_(whole), all_gpus_(static_cast<int>(whole.devices.size())) {
  offer_.devices.clear();
  std::set<std::pair<Vendor, std::string>> seen;
  for (const Device& device : whole.devices) {
    if (!is_chosen(device, choice)) continue;
    if (choice.one_per_architecture && !seen.emplace(device.vendor, device.arch).second) continue;
    offer_.devices.emplace_back(device).index = static_cast<int>(kept_.size());
    kept_.push_back(device.index);
  }
  if (kept_.empty() && (choice.numbers || !choice.architectures.empty()))
    refusal_ =
        fmt::format("it offers {}, and none within {}", describe_devices(whole.devices), choice.spelling);
  for (const auto& [key, patterns] : choice.labels) {
    if (holds({.label = {{key, patterns}}}, {Facts{.labels = whole.labels}, whole.devices})) continue;
    refusal_ = fmt::format("it has {}, and the run requires {}={}",
                           whole.labels.contains(key) ? key + "=" + whole.labels.at(key) : "no label " + key,
                           key, join(patterns, " or "));
  }
}

std::vector<int> NarrowedOffer::left_out() const {
  std::vector<int> devices;
  for (int device = 0; device < all_gpus_; ++device) {
    if (!index_of(device)) devices.push_back(device);
  }
  return devices;
}

Lease NarrowedOffer::to_agent(Lease lease) const {
  const int shares = offer_.slots_per_gpu;
  lease.slot = lease.slot < offer_.gpu_slots() ? kept_[lease.slot / shares] * shares + lease.slot % shares
                                               : lease.slot - offer_.gpu_slots() + all_gpus_ * shares;
  for (int& device : lease.devices) device = kept_[device];
  return lease;
}

/// An index that the agent never offered stays out of range, for the scheduler to refuse.
std::optional<int> NarrowedOffer::index_of(int device) const {
  if (device < 0 || device >= all_gpus_) return device;
  const auto found = std::ranges::find(kept_, device);
  return found == kept_.end() ? std::nullopt : std::optional(static_cast<int>(found - kept_.begin()));
}

bool NarrowedOffer::from_agent(msg::ToCoordinator& message) const {
  const auto renumber = [&](int& device) {
    const auto index = index_of(device);
    device = index.value_or(device);
    return index.has_value();
  };
  if (auto* health = std::get_if<msg::DeviceHealth>(&message)) return renumber(health->device);
  auto* stuck = std::get_if<msg::LeaseStuck>(&message);
  if (stuck == nullptr) return true;
  Lease& lease = stuck->lease;
  const int shares = offer_.slots_per_gpu;
  if (lease.slot >= all_gpus_ * shares) {
    lease.slot += offer_.gpu_slots() - all_gpus_ * shares;
  } else if (int device = lease.slot / shares; renumber(device)) {
    lease.slot = device * shares + lease.slot % shares;
  } else {
    return false;
  }
  return std::ranges::all_of(lease.devices, renumber);
}

}  // namespace coord::cluster
