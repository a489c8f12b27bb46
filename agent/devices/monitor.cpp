#include "agent/devices/monitor.hpp"

#include <algorithm>
#include <span>

#include "agent/devices/device_tracker.hpp"
#include "common/base/error.hpp"

namespace coord::devices {
namespace {

constexpr Seconds review_period{0.25};
/// A probe is a process with a GPU context, which whoever has the GPU should not meet all the time.
constexpr Seconds busy_period{2};

bool tells_of_resets(const Inventory& inventory) {
  return std::ranges::any_of(std::span(inventory.gpus).first(inventory.offered),
                             [](const Gpu& gpu) { return gpu.device.vendor == Vendor::amd && gpu.sensor; });
}

msg::DeviceHealth health_after(int device, const Proof& proof) {
  switch (proof.verdict) {
    case Proof::Verdict::passed:
    case Proof::Verdict::unchecked:
      break;
    case Proof::Verdict::busy:
      return {device, msg::Health::occupied, proof.reason};
    case Proof::Verdict::faulty:
    case Proof::Verdict::masks_wrong:
      return {device, msg::Health::sick, "it failed its proof: " + proof.reason};
  }
  return {device};
}

}  // namespace

Monitor::Monitor(Machine& machine, Environment env)
    : machine_(machine), env_(std::move(env)), prover_(machine, env_, stop_fd()) {
  for (const Device& device : machine.offer().devices) machine.watch().require_proof(device.index);
  is_told_ = machine.offer().devices.empty();
  if (!is_told_) thread_ = std::thread([this] { serve(); });
}

Monitor::~Monitor() {
  stop();
  if (thread_.joinable()) thread_.join();
  machine_.watch().disconnect();
}

void Monitor::begin_run(Send send) {
  const std::lock_guard guard(mutex_);
  send_ = std::move(send);
  if (!tells_of_resets(machine_.inventory())) return;
  try {
    resets_.emplace(env_, machine_.inventory().library_limit);
  } catch (const Error& error) {
    send_(msg::Unfit{.reason = error.what()});
  }
}

void Monitor::stop() {
  const std::lock_guard guard(mutex_);
  is_stopped_ = true;
  stop_.writer.close();
  changed_.notify_all();
}

bool Monitor::await_proof() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(is_wanted_, true)) changed_.notify_all();
  changed_.wait(lock, [&] { return is_told_ || is_stopped_; });
  return !is_stopped_ && !is_refused_;
}

bool Monitor::is_proving() {
  const std::lock_guard guard(mutex_);
  return !is_told_;
}

Proofs Monitor::proofs() {
  const std::lock_guard guard(mutex_);
  return proofs_;
}

void Monitor::serve() {
  prove_waiting_devices();
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_wanted_ || is_stopped_; });
    if (is_stopped_) return;
  }
  is_connected_ = true;
  tell_of_proofs();
  machine_.watch().connect([this](const msg::DeviceHealth& health) { send_(health); },
                           resets_ ? ResetEvents([this] { return resets_->take_events(); }) : ResetEvents());
  for (bool is_stopped = false; !is_stopped;) {
    prove_waiting_devices();
    machine_.watch().review();
    std::unique_lock lock(mutex_);
    if (!std::exchange(is_told_, true)) changed_.notify_all();
    is_stopped = changed_.wait_for(lock, review_period, [&] { return is_stopped_; });
  }
}

void Monitor::prove_waiting_devices() {
  std::vector<int> devices;
  for (const Device& device : machine_.offer().devices) {
    if (monotonic_now() >= next_try_[device.index] && machine_.watch().begin_proof(device.index))
      devices.push_back(device.index);
  }
  if (devices.empty()) return;
  Proofs found;
  const auto all_are = [&](const Proof& proof) {
    for (const int device : devices) found[device] = proof;
  };
  try {
    if (machine_.proves_leases()) {
      found = prover_.prove(devices);
    } else {
      all_are({Proof::Verdict::unchecked, "--no-proof was given"});
    }
  } catch (const Error& error) {
    all_are({Proof::Verdict::busy, error.what()});  // The machine is out of processes or files, for now.
  }
  {
    const std::lock_guard guard(mutex_);
    for (const auto& [device, proof] : found) proofs_[device] = proof;
  }
  if (is_connected_) tell_of_proofs();  // A refusal must come before the GPU is called ready.
  for (const auto& [device, proof] : found) {
    if (proof.verdict == Proof::Verdict::busy) next_try_[device] = monotonic_now() + busy_period;
    machine_.watch().end_proof(health_after(device, proof));
  }
}

void Monitor::tell_of_proofs() {
  for (const auto& [device, proof] : proofs()) {
    const Gpu& gpu = machine_.watch().gpu(device);
    if (proof.verdict == Proof::Verdict::masks_wrong) {
      refuse(fmt::format("a worker could not use GPU {} ({}): {}. {}", device, gpu.device.pci, proof.reason,
                         machine_.hides_files()
                             ? "Use --confine env"
                             : "Please report this, with the output of `coord doctor --json`"));
    }
    if (proof.verdict != Proof::Verdict::unchecked) continue;
    if (machine_.hides_files() && gpu.device.vendor != Vendor::aws) {
      refuse(fmt::format(
          "--confine namespace can break a runtime, and that could not be checked: {}. Use --confine env",
          proof.reason));
    } else if (told_.insert(proof.reason).second) {
      send_(msg::Warning{.text = "GPUs were not checked: " + proof.reason, .is_caveat = true});
    }
  }
}

void Monitor::refuse(const std::string& reason) {
  std::unique_lock lock(mutex_);
  if (std::exchange(is_refused_, true)) return;
  lock.unlock();
  send_(msg::Unfit{msg::Blame::isolation, reason});
}

}  // namespace coord::devices
