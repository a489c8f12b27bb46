#include <algorithm>
#include <list>

#include <fmt/core.h>
#include <poll.h>

#include "agent/devices/inventory.hpp"
#include "agent/serve/examination.hpp"

namespace coord::serve {
namespace {

using devices::Gpu;
using devices::Proof;

/// Twice what a driver's own use may change by.
constexpr std::size_t held_bytes = std::size_t{128} << 20U;
constexpr auto ask_for_report =
    "Report this to coord's maintainers, with the output of `coord doctor --json`.";

/// A probe that holds memory on the GPUs of a lease.
struct Holder {
  Lease lease;
  std::unique_ptr<devices::Probe> probe;
  devices::ProbeReport report;
};

class GpuExamination {
 public:
  GpuExamination(devices::Machine& machine, devices::Monitor& monitor)
      : machine_(machine), monitor_(monitor) {}

  msg::Examined run() && {
    monitor_.await_proof();
    describe_detection();
    const devices::Proofs proofs = monitor_.proofs();
    for (const Device& device : machine_.offer().devices) {
      const auto found = proofs.find(device.index);
      describe_gpu(device, found == proofs.end() ? Proof{.verdict = Proof::Verdict::busy} : found->second);
    }
    try_sets_and_memory();
    return std::move(answer_);
  }

 private:
  const Gpu& gpu(int device) const { return machine_.inventory().gpus.at(device); }
  void add(Diagnosis diagnosis) { answer_.diagnoses.push_back(std::move(diagnosis)); }

  void describe_detection() {
    const std::vector<Device>& offered = machine_.offer().devices;
    if (offered.empty()) {
      add({"Detection", Grade::warning, "no GPU is on offer, so tests would run on the CPUs",
           "If there should be one, check the driver, the container's devices and the inherited masks."});
    } else {
      add({"Detection", Grade::ok,
           fmt::format("{}, kept apart by {}", describe_devices(offered),
                       machine_.hides_files() ? "masks and a namespace" : "masks")});
    }
    for (const Gpu& other : machine_.inventory().gpus) {
      if (other.left_out.empty()) continue;
      add({"Left out", other.broken ? Grade::problem : Grade::ok,
           fmt::format("{} {}: {}", name_of(other.device.vendor), other.device.pci, other.left_out),
           other.broken ? "Mend that, and restart the agent." : ""});
    }
    for (const std::string& warning : machine_.warnings()) add({"Detection", Grade::warning, warning});
  }

  void describe_gpu(const Device& device, const Proof& proof) {
    const msg::DeviceHealth health = machine_.health(device.index);
    const auto say = [&](Grade grade, const std::string& text, const std::string& advice) {
      add({fmt::format("GPU {}", device.index), grade, device.pci + ": " + text, advice});
    };
    if (proof.verdict == Proof::Verdict::masks_wrong) {
      say(Grade::problem, proof.reason, machine_.hides_files() ? "Use --confine env." : ask_for_report);
    } else if (health.health == msg::Health::sick) {
      say(Grade::problem, health.reason,
          "It gets no work. See the kernel's log, and reset the GPU or reload its driver.");
    } else if (health.health != msg::Health::ready) {
      say(Grade::unchecked, health.reason, "A run waits for it. Ask again when it is free.");
    } else if (proof.verdict == Proof::Verdict::passed) {
      say(Grade::ok, proof.runtime + " shows it alone, and data came back whole", "");
      proved_.push_back(device.index);
    } else if (machine_.hides_files() && device.vendor != Vendor::aws) {
      say(Grade::problem, proof.reason, "--confine namespace needs a proof. Use --confine env.");
    } else {
      const bool is_mendable = machine_.proves_leases() && device.vendor != Vendor::aws;
      say(Grade::unchecked, proof.reason,
          is_mendable ? "Put the runtime that the suite uses into the agent's LD_LIBRARY_PATH." : "");
    }
    if (health.health == msg::Health::ready && !answer_.free_gpu) answer_.free_gpu = device.index;
  }

  /// One set for each vendor, and the rest alone. Of three or more the first stays out, so that the masks
  /// have to renumber. CUDA gives a process only one MIG instance.
  std::vector<Lease> leases_to_try() const {
    std::map<Vendor, Lease> sets;
    std::vector<Lease> leases;
    for (const auto& [device, device_use] : device_uses_) {
      if (gpu(device).card_uuid.empty()) {
        sets[gpu(device).device.vendor].devices.push_back(device);
      } else {
        leases.push_back({.devices = {device}});
      }
    }
    for (auto& [vendor, set] : sets) {
      if (set.devices.size() > 2) {
        leases.push_back({.devices = {set.devices.front()}});
        set.devices.erase(set.devices.begin());
      }
      leases.push_back(set);
    }
    return leases;
  }

  void try_sets_and_memory() {
    for (const int device : proved_) {
      devices::DeviceUse device_use = machine_.occupy({.devices = {device}});
      if (device_use.refusals().empty()) device_uses_.emplace(device, std::move(device_use));
    }
    const devices::Prover& prover = monitor_.prover();
    std::list<Holder> holders;
    for (const Lease& lease : leases_to_try()) {
      const Vendor vendor = gpu(lease.devices.front()).device.vendor;
      holders.push_back({lease, prover.start_probe(vendor, lease, held_bytes, prover.long_limit())});
    }
    std::vector<int> holding;
    for (Holder& holder : holders) {
      holder.report = holder.probe->report(monitor_.stop_fd());
      describe_lease_trial(holder);
      if (holder.report.passed()) std::ranges::copy(holder.lease.devices, std::back_inserter(holding));
    }
    std::ranges::sort(holding);
    std::erase_if(holding, [&](int device) { return !is_measured(device); });

    const auto has_risen = [](devices::DeviceUse& device_use) {
      device_use.sample();
      return device_use.peak_bytes() >= held_bytes / 2;
    };
    const std::vector<int> flat = wait_for_all(holding, Seconds(2), has_risen);
    for (Holder& holder : holders) holder.probe->release();
    for (Holder& holder : holders) holder.probe->finish();
    std::vector<int> full =
        wait_for_all(holding, never, [](devices::DeviceUse& one) { return one.settled(); });
    std::ranges::copy_if(holding, std::back_inserter(full),
                         [&](int device) { return device_uses_.at(device).leak().has_value(); });
    describe_memory(holding, flat, full);
  }

  bool is_measured(int device) const { return gpu(device).sensor && !gpu(device).shared_memory; }

  /// Gives the devices for which it has not come true.
  std::vector<int> wait_for_all(std::vector<int> devices, Seconds limit,
                                const std::function<bool(devices::DeviceUse&)>& is_done) {
    const Seconds deadline = monotonic_now() + limit;
    pollfd stop{.fd = monitor_.stop_fd(), .events = POLLIN};
    do {
      std::erase_if(devices, [&](int device) { return is_done(device_uses_.at(device)); });
    } while (!devices.empty() && monotonic_now() < deadline &&
             ::poll(&stop, 1, poll_timeout(devices::DeviceUse::settle_period)) <= 0);
    return devices;
  }

  void describe_lease_trial(const Holder& holder) {
    const std::string lease = describe_lease(holder.lease);
    if (!holder.report.passed()) {
      const bool is_busy = holder.report.failure.cause == devices::RuntimeFailure::Cause::busy;
      add({"Set", is_busy ? Grade::unchecked : Grade::problem, lease + ": " + holder.report.failure.text,
           is_busy ? "Ask again when the GPUs are free." : ask_for_report});
    } else if (holder.lease.devices.size() > 1) {
      add({"Set", Grade::ok, lease + ": one process sees just these, and can use each"});
    }
  }

  void describe_memory(const std::vector<int>& measured, const std::vector<int>& flat,
                       const std::vector<int>& full) {
    const auto name = [](const std::vector<int>& devices) { return describe_lease({.devices = devices}); };
    const std::string size = format_bytes(held_bytes);
    if (!flat.empty()) {
      add({"Memory", Grade::warning,
           fmt::format("{}: the reading did not rise when a process took {}", name(flat), size),
           std::string("Leaks and other users go unnoticed there. ") + ask_for_report});
    }
    if (!full.empty()) {
      add({"Memory", Grade::warning, name(full) + ": the reading did not fall when the process had ended",
           "Each job may wait for --clean-timeout there. See whether someone else uses the GPU."});
    }
    if (!measured.empty() && flat.empty() && full.empty())
      add({"Memory", Grade::ok,
           fmt::format("{}: the reading rose with {} and fell again", name(measured), size)});

    std::vector<int> shared;
    std::vector<int> unread;
    for (const int device : proved_) {
      if (!is_measured(device)) (gpu(device).shared_memory ? shared : unread).push_back(device);
    }
    if (!shared.empty())
      add({"Memory", Grade::ok, name(shared) + ": shared with others, and so not watched"});
    if (!unread.empty()) add({"Memory", Grade::unchecked, name(unread) + ": no vendor library reads it"});
  }

  devices::Machine& machine_;
  devices::Monitor& monitor_;
  std::vector<int> proved_;
  std::map<int, devices::DeviceUse> device_uses_;
  msg::Examined answer_;
};

}  // namespace

msg::Examined examine_gpus(devices::Machine& machine, devices::Monitor& monitor) {
  return GpuExamination(machine, monitor).run();
}

}  // namespace coord::serve
