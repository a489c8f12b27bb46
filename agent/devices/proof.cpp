#include "agent/devices/proof.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "agent/devices/inventory.hpp"

namespace coord::devices {
namespace {

RuntimeDevice as_runtime_shows(const Gpu& gpu) {
  RuntimeDevice device{.pci = gpu.device.pci.substr(0, gpu.device.pci.find('.')) + ".0"};
  // MIG instances share an address. Old drivers name them by a path, which is no UUID.
  if (gpu.uuid.starts_with("MIG-") && !contains(gpu.uuid, "/"))
    device.uuid = to_lower(replace_all(gpu.uuid.substr(gpu.uuid.find('-')), "-", ""));
  return device;
}

bool is_busy(const ProbeReport& report) { return report.failure.cause == RuntimeFailure::Cause::busy; }

}  // namespace

Proofs Prover::prove(const std::vector<int>& devices) {
  Proofs proofs;
  Reports failures;
  // Returns the devices whose reports leave the verdict open.
  const auto settle = [&](const Reports& reports) {
    std::vector<int> open;
    for (const auto& [device, report] : reports) {
      const bool has_runtime = report.stage != ProbeReport::Stage::nothing ||
                               working_runtimes_.contains(gpu(device).device.vendor);
      if (report.passed()) {
        proofs[device] = {Proof::Verdict::passed, "", report.runtime};
        working_runtimes_.insert(gpu(device).device.vendor);
      } else if (report.wrong_data) {
        proofs[device] = {Proof::Verdict::faulty, report.failure.text, report.runtime};
      } else if (is_busy(report)) {
        proofs[device] = {Proof::Verdict::busy, "another process has it: " + report.failure.text};
      } else if (!has_runtime && !report.timed_out) {
        proofs[device] = {Proof::Verdict::unchecked, report.failure.text};
      } else {
        failures[device] = report;
        open.push_back(device);
      }
    }
    return open;
  };
  std::vector<int> open = settle(try_leases(devices, machine_.inventory().library_limit));
  // A driver starts its GPUs one after the other, so the first try may only have been too slow.
  open = settle(try_leases(open, long_limit()));
  for (const auto& [device, unmasked] : try_without_masks(open))
    proofs[device] = judge(device, failures[device], unmasked);
  return proofs;
}

Proof Prover::judge(int device, const ProbeReport& masked, const ProbeReport& unmasked) const {
  using enum Proof::Verdict;
  const std::string& failure = masked.failure.text;
  if (unmasked.passed()) {
    Strings masks;
    for (const auto& [name, value] : machine_.visibility({.devices = {device}})) {
      if (value) masks.push_back(name + "=" + *value);
    }
    if (machine_.hides_files()) masks.emplace_back("--confine namespace");
    return {masks_wrong, fmt::format("it works without masks, but with {} {}", join(masks, " "), failure),
            unmasked.runtime};
  }
  if (is_busy(unmasked)) return {busy, "another process has it: " + unmasked.failure.text};

  // A runtime that knows the GPU, or drives its neighbours, is usable.
  const RuntimeFailure::Cause cause = unmasked.failure.cause;
  const bool is_fault = std::max(masked.stage, unmasked.stage) >= ProbeReport::Stage::found ||
                        working_runtimes_.contains(gpu(device).device.vendor) ||
                        cause == RuntimeFailure::Cause::driver ||
                        (cause == RuntimeFailure::Cause::no_device && !machine_.inventory().captured);
  return {is_fault ? faulty : unchecked, failure, masked.runtime};
}

std::unique_ptr<Probe> Prover::start_probe(Vendor vendor, const Lease& lease, std::size_t bytes,
                                           Seconds limit) const {
  ProbeRequest order{.vendor = vendor, .bytes = bytes, .confinement = machine_.confinement(lease)};
  for (const int device : lease.devices) order.wanted.push_back(as_runtime_shows(gpu(device)));
  Environment env = env_;
  apply_changes(machine_.visibility(lease), env);
  return std::make_unique<Probe>(order, env, limit);
}

Seconds Prover::long_limit() const { return 3 * machine_.inventory().library_limit; }

const Gpu& Prover::gpu(int device) const { return machine_.inventory().gpus.at(device); }

Prover::Reports Prover::try_leases(const std::vector<int>& devices, Seconds limit) const {
  Probes probes;
  for (const int device : devices)
    probes[device] =
        start_probe(gpu(device).device.vendor, {.devices = {device}}, ProbeRequest{}.bytes, limit);
  return gather(probes);
}

Prover::Reports Prover::try_without_masks(const std::vector<int>& devices) const {
  Environment env = env_;
  for (const std::string& variable : visibility_variables()) env.erase(variable);
  Probes probes;
  for (const int device : devices) {
    const ProbeRequest order{.vendor = gpu(device).device.vendor,
                             .wanted = {as_runtime_shows(gpu(device))},
                             .allows_others = true};
    probes[device] = std::make_unique<Probe>(order, env, machine_.inventory().library_limit);
  }
  return gather(probes);
}

Prover::Reports Prover::gather(const Probes& probes) const {
  Reports reports;
  for (const auto& [device, probe] : probes) {
    reports[device] = probe->report(stop_fd_);
    probe->release();
  }
  for (const auto& [device, probe] : probes) probe->finish();
  return reports;
}

}  // namespace coord::devices
