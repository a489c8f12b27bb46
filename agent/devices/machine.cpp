#include "agent/devices/machine.hpp"

#include <algorithm>
#include <set>
#include <span>

#include <unistd.h>

#include "agent/devices/cores.hpp"
#include "agent/devices/device_tracker.hpp"
#include "agent/devices/inventory.hpp"
#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::devices {
namespace {

int share_of_cores(std::size_t allowed, const cli::Part& part) {
  const auto quota = core_quota("/sys/fs/cgroup", try_read_file("/proc/self/cgroup").value_or(""));
  const std::size_t usable = quota ? std::min<std::size_t>(allowed, *quota) : allowed;
  return std::max(1, static_cast<int>(part.last(usable) - part.first(usable)));
}

std::uint64_t share_of_memory(const cli::Part& part) {
  return usable_memory(try_read_file("/proc/meminfo").value_or(""), "/sys/fs/cgroup",
                       try_read_file("/proc/self/cgroup").value_or("")) /
         part.count;
}

/// More than half is another program's, and the GPU gets no work until that has ended.
std::uint64_t lasting_use(const Gpu& gpu) {
  const std::uint64_t used = gpu.sensor && !gpu.shared_memory ? gpu.sensor().used_bytes.value_or(0) : 0;
  return used <= gpu.device.memory_bytes.value_or(0) / 2 ? used : 0;
}

/// Most slots of a GPU that is packed stand empty, or hold workers that leave the cores alone.
int busy_gpu_slots(const Offer& offer) {
  return offer.packs_gpus ? static_cast<int>(offer.devices.size()) : offer.gpu_slots();
}

/// Otherwise tests that skip without a GPU would make a green run that has checked nothing.
void require_asked_for_gpus(const Inventory& inventory, const cli::OfferOptions& options) {
  if (inventory.offered > 0 || options.part.index > 1) return;
  for (const Gpu& gpu : inventory.gpus) {
    if (!gpu.misnamed || gpu.integrated) continue;
    throw Error(
        "all GPUs are {}, which names none that is here. Correct that mask, or set it to -1 to run without "
        "GPUs",
        gpu.left_out);
  }
  const Strings& patterns = options.architectures;
  if (patterns.empty()) return;
  std::vector<Device> found;
  for (const Gpu& gpu : inventory.gpus) found.push_back(gpu.device);
  throw Error("--arch {} leaves no GPU; this machine has {}. `coord-agent devices` shows what is usable",
              join(patterns, ", "), describe_devices(found));
}

/// The files that belong to some GPU, below `dev`. Not all render nodes are known: partitions have spare
/// ones.
std::set<std::string> gpu_files(const fs::path& dev) {
  std::set<std::string> files;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(dev / "dri", missing))
    files.insert("dri/" + entry.path().filename().string());
  for (const auto& entry : fs::directory_iterator(dev, missing)) {
    const std::string name = entry.path().filename();
    constexpr std::string_view prefix = "nvidia";
    if (name.starts_with(prefix) && parse_integer(name.substr(prefix.size())) >= 0) files.insert(name);
  }
  return files;
}

/// KFD lists a GPU whether or not its file is there, and ROCr does not start unless it can open them all.
void refuse_hiding_from_rocm(const Inventory& inventory) {
  const auto is_amd = [](const Gpu& gpu) { return gpu.device.vendor == Vendor::amd && gpu.ordinal; };
  const auto count = std::ranges::count_if(inventory.gpus, is_amd);
  if (count < 2 || std::ranges::none_of(std::span(inventory.gpus).first(inventory.offered), is_amd)) return;
  throw Error(
      "--confine namespace: ROCm does not start if the file of one of this machine's {} AMD GPUs is hidden. "
      "Use --confine env, or give each agent its GPUs through a device cgroup",
      count);
}

/// The first CUDA program after a boot makes this file, through a setuid helper that fails in a user
/// namespace.
bool provide_nvidia_uvm(const fs::path& dev) {
  constexpr Seconds limit{15};
  const auto present = [&](const char* file) { return access((dev / file).c_str(), F_OK) == 0; };
  if (!present("nvidiactl") || present("nvidia-uvm")) return true;
  try {
    capture({.command = {"nvidia-modprobe", "-u", "-c=0"}}, limit);
  } catch (const Error&) {
    return false;
  }
  return present("nvidia-uvm");
}

}  // namespace

Machine::Machine(const cli::OfferOptions& options, const Environment& inherited)
    : Machine(take_inventory(options, inherited), options) {
  require_asked_for_gpus(*inventory_, options);
}

Machine::Machine(Inventory inventory, const cli::OfferOptions& options)
    : inventory_(std::make_unique<Inventory>(std::move(inventory))),
      tracker_(std::make_unique<DeviceTracker>(*inventory_, options.clean_timeout)),
      allowed_cores_(allowed_cores()),
      core_count_(share_of_cores(allowed_cores_.size(), options.part)),
      binds_(!options.no_bind),
      proves_leases_(!options.no_proof) {
  for (std::size_t index = 0; index < inventory_->offered; ++index)
    offer_.devices.push_back(inventory_->gpus[index].device);
  offer_.cores = core_count_;
  offer_.memory_bytes = share_of_memory(options.part);
  offer_.packs_gpus = options.slots_per_gpu.automatic;
  offer_.slots_per_gpu = offer_.packs_gpus ? most_workers_per_gpu(offer_) : options.slots_per_gpu.count;
  for (Device& device : offer_.devices) {
    if (offer_.packs_gpus) device.occupied_bytes = lasting_use(inventory_->gpus[device.index]);
  }
  offer_.cpu_slots = options.slots.value_or(std::max(1, core_count_ - busy_gpu_slots(offer_)));
  for (const auto& [key, values] : cli::label_values(options.labels)) {
    if (values.size() > 1)
      throw Error("{} gives {} the values {}. Keep one", options.labels.origin, key, join(values, " and "));
    offer_.labels[key] = values.front();
  }
  hiding_ = choose_hiding(options.confine);
}

Machine::~Machine() = default;

const Strings& Machine::warnings() const { return inventory_->warnings; }

std::string Machine::driver() const { return inventory_->driver; }

std::string Machine::confinement_mode() const { return hiding_ == Hiding::none ? "env" : "namespace"; }

EnvChanges Machine::visibility(const Lease& lease) const {
  std::vector<const Gpu*> leased;
  leased.reserve(lease.devices.size());
  for (const int device : lease.devices) leased.push_back(&tracker_->gpu(device));
  return masks_for(leased, inventory_->gpus,
                   hiding_ == Hiding::none ? OtherFiles::present : OtherFiles::hidden);
}

Confinement Machine::confinement(const Lease& lease) const {
  Confinement confinement = hide_others(lease, hiding_);
  confinement.cores = cores_near(lease);
  return confinement;
}

int Machine::threads(const Lease& lease) const {
  if (lease.devices.empty()) return std::max(1, core_count_ / (busy_gpu_slots(offer_) + offer_.cpu_slots));
  // A GPU suite leaves the CPU slots mostly idle, so GPU workers divide all the cores among them.
  const auto held = static_cast<int>(lease.devices.size());
  const int share = core_count_ * held / (static_cast<int>(offer_.devices.size()) * lease.gpu_workers);
  const auto near = static_cast<int>(cores_near(lease).size());
  return std::max(1, near > 0 ? std::min(share, near) : share);
}

Environment Machine::allocator_settings(const Lease& lease) const {
  // Under `auto` also for a worker that is alone, whose peak would otherwise say nothing of its needs.
  if (lease.devices.empty() || (lease.gpu_workers == 1 && !offer_.packs_gpus)) return {};
  return {{"XLA_PYTHON_CLIENT_PREALLOCATE", "false"}, {"TF_FORCE_GPU_ALLOW_GROWTH", "true"}};
}

DeviceUse Machine::occupy(const Lease& lease) { return {*tracker_, lease.devices}; }

msg::DeviceHealth Machine::health(int device) { return tracker_->vet(device); }

Machine::Hiding Machine::choose_hiding(cli::Confine confine) const {
  if (confine == cli::Confine::by_env) return Hiding::none;
  if (!proves_leases_)
    throw Error("--confine namespace can break a runtime, so it does not go with --no-proof");
  if (!inventory_->dev)
    throw Error("--confine namespace hides device files, and a capture has none. Add --dev DIR");
  if (inventory_->offered == 0 || gpu_files(*inventory_->dev).empty()) return Hiding::none;
  refuse_hiding_from_rocm(*inventory_);
  if (!provide_nvidia_uvm(*inventory_->dev)) {
    throw Error("--confine namespace: {} is missing. Run `nvidia-modprobe -u -c=0`, or use --confine env",
                (*inventory_->dev / "nvidia-uvm").string());
  }
  // A user namespace comes second, since root loses its power over other users' files there.
  if (!why_impossible(hide_others({}, Hiding::mount_namespace))) return Hiding::mount_namespace;
  const auto obstacle = why_impossible(hide_others({}, Hiding::user_namespace));
  if (!obstacle) return Hiding::user_namespace;
  throw Error("--confine namespace: {}. Allow user namespaces, or use --confine env", *obstacle);
}

Confinement Machine::hide_others(const Lease& lease, Hiding hiding) const {
  if (hiding == Hiding::none) return {};
  std::set<std::string> files = gpu_files(*inventory_->dev);
  for (const int device : lease.devices) {
    const Gpu& gpu = tracker_->gpu(device);
    files.erase(gpu.file);
    // On a partitioned AMD card, the card's render node is the first partition's.
    for (const std::string& file : gpu.display_files) {
      if (gpu.device.vendor != Vendor::amd || !contains(file, "renderD")) files.erase(file);
    }
  }
  Confinement confinement{.user_namespace = hiding == Hiding::user_namespace};
  for (const std::string& file : files) confinement.hidden.push_back(*inventory_->dev / file);
  return confinement;
}

std::vector<int> Machine::cores_near(const Lease& lease) const {
  if (!binds_) return {};
  std::set<int> near;
  for (const int device : lease.devices) {
    std::vector<int> own;
    std::ranges::set_intersection(tracker_->gpu(device).cores, allowed_cores_, std::back_inserter(own));
    if (own.empty()) return {};
    near.insert(own.begin(), own.end());
  }
  if (near.size() == allowed_cores_.size()) return {};
  return {near.begin(), near.end()};
}

}  // namespace coord::devices
