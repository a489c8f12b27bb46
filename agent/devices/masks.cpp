#include "agent/devices/masks.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "common/base/error.hpp"

namespace coord::devices {
namespace {

constexpr auto rocr_mask = "ROCR_VISIBLE_DEVICES";
constexpr auto hip_mask = "HIP_VISIBLE_DEVICES";
constexpr auto cuda_mask = "CUDA_VISIBLE_DEVICES";
constexpr auto cuda_order = "CUDA_DEVICE_ORDER";
constexpr auto opencl_mask = "GPU_DEVICE_ORDINAL";
constexpr auto intel_mask = "ZE_AFFINITY_MASK";
constexpr auto intel_hierarchy = "ZE_FLAT_DEVICE_HIERARCHY";
constexpr auto neuron_mask = "NEURON_RT_VISIBLE_CORES";
constexpr auto neuron_count = "NEURON_RT_NUM_CORES";

/// The values of `intel_hierarchy`, in the order of `Tiles`.
constexpr std::array<std::string_view, 3> hierarchies{"FLAT", "COMBINED", "COMPOSITE"};

/// A device that a runtime sees, under the number that a mask would use for it.
struct Seen {
  Gpu* gpu;
  int number;
};

using View = std::vector<Seen>;

View full_view(Gpus& gpus, Vendor vendor) {
  View view;
  for (Gpu& gpu : gpus) {
    if (gpu.device.vendor == vendor && gpu.ordinal) view.push_back({&gpu, *gpu.ordinal});
  }
  return view;
}

bool abbreviates(std::string_view entry, const std::string& uuid) {
  return entry.size() > std::string_view("GPU-").size() && to_lower(uuid).starts_with(to_lower(entry));
}

/// Several only for the MIG instances of one card. None for a UUID that does not tell devices apart.
View named_by(std::string_view entry, const View& view) {
  View named;
  for (const Seen& seen : view) {
    if (parse_integer(entry) == seen.number || abbreviates(entry, seen.gpu->uuid) ||
        abbreviates(entry, seen.gpu->card_uuid))
      named.push_back(seen);
  }
  return named.empty() || named.front().number == named.back().number ? named : View{};
}

Strings mask_entries(const std::string& variable, const std::string& mask) {
  const auto cores = variable == neuron_mask ? parse_ranges(mask) : std::nullopt;
  if (!cores) return split(mask, ',');
  Strings entries;
  for (const int core : *cores) entries.push_back(std::to_string(core));
  return entries;
}

bool means_no_more(std::string_view entry) {
  constexpr std::array<std::string_view, 5> customary{"", "-1", "nodevfiles", "none", "void"};
  return std::ranges::count(customary, to_lower(trim(entry))) != 0;
}

/// Reads masks as the runtimes do, and notes on each device which one hid it.
class MaskReader {
 public:
  MaskReader(const Environment& inherited, Strings& warnings) : inherited_(inherited), warnings_(warnings) {}

  View through_rocm(const View& view) const {
    View left = through(rocr_mask, view);
    if (value(hip_mask)) return through(hip_mask, left);
    // Slurm writes one list into both. HIP would apply it twice, which is not what was meant.
    if (under_slurm() && value(cuda_mask) == value(rocr_mask)) return left;
    return through(cuda_mask, left);
  }

  View through_cuda(const View& view, const std::function<Strings()>& ask_cuda) const {
    const auto differ = [](const Seen& a, const Seen& b) {
      return a.gpu->device.model != b.gpu->device.model;
    };
    const bool by_index = parse_integer(value(cuda_mask).value_or("").substr(0, 1)).has_value();
    if (by_index && value(cuda_order) != "PCI_BUS_ID" &&
        std::ranges::adjacent_find(view, differ) != view.end()) {
      // CUDA puts the fastest first, and only it knows which that is.
      if (const Strings shown = ask_cuda ? ask_cuda() : Strings{}; !shown.empty())
        return at_addresses(shown, view);
      warnings_.push_back(
          fmt::format("{} is read in PCI order, while CUDA puts the fastest GPU first. Set "
                      "{}=PCI_BUS_ID if that is meant, or use UUIDs",
                      cuda_mask, cuda_order));
    }
    return through(cuda_mask, view);
  }

  /// To Intel's and Neuron's runtimes an empty mask is no mask.
  View through_unless_empty(const std::string& variable, const View& view) const {
    const std::string mask = value(variable).value_or("");
    // Read as naming nothing, it would send the suite to the CPUs.
    if (variable == intel_mask && !view.empty() && contains(mask, ".")) {
      throw Error(
          "{}={} names tiles within cards, which coord cannot follow. Set {}=FLAT and give the tiles' own "
          "indices",
          intel_mask, mask, intel_hierarchy);
    }
    return mask.empty() ? view : through(variable, view);
  }

  void warn_of_opencl_mask() const {
    // Slurm sets it beside the masks that count.
    if (!value(opencl_mask) || under_slurm()) return;
    warnings_.push_back(
        fmt::format("{}={} is dropped: it would contradict the workers' masks. To narrow the "
                    "devices, use --devices",
                    opencl_mask, *value(opencl_mask)));
  }

 private:
  std::optional<std::string> value(const std::string& name) const {
    const auto found = inherited_.find(name);
    return found == inherited_.end() ? std::nullopt : std::optional(found->second);
  }

  bool under_slurm() const {
    return value("SLURM_JOB_ID") || value("SLURM_JOB_GPUS") || value("SLURM_STEP_GPUS");
  }

  View at_addresses(const Strings& addresses, const View& view) const {
    View left;
    for (const std::string& pci : addresses)
      std::ranges::copy_if(view, std::back_inserter(left),
                           [&](const Seen& seen) { return seen.gpu->device.pci == pci; });
    for (const Seen& seen : view) {
      if (std::ranges::count(addresses, seen.gpu->device.pci) == 0)
        seen.gpu->left_out = fmt::format("outside {}={}", cuda_mask, *value(cuda_mask));
    }
    return left;
  }

  /// What is left, in the mask's order and numbered from 0.
  View through(const std::string& variable, const View& view) const {
    const auto mask = value(variable);
    if (!mask || view.empty()) return view;
    View left;
    std::set<const Gpu*> kept;
    for (const std::string& entry : mask_entries(variable, *mask)) {
      const View named = named_by(trim(entry), view);
      if (named.empty() || kept.contains(named.front().gpu)) {
        if (means_no_more(entry)) break;
        warn_of_entry(variable, entry, view);
        for (const Seen& seen : view) seen.gpu->misnamed = left.empty();
        break;
      }
      for (const Seen& seen : named) {
        if (kept.insert(seen.gpu).second) left.push_back({seen.gpu, static_cast<int>(left.size())});
      }
    }
    for (const Seen& seen : view) {
      if (!kept.contains(seen.gpu)) seen.gpu->left_out = fmt::format("outside {}={}", variable, *mask);
    }
    return left;
  }

  void warn_of_entry(const std::string& variable, const std::string& entry, const View& view) const {
    const bool within_rocr =
        variable != rocr_mask && view.front().gpu->device.vendor == Vendor::amd && value(rocr_mask);
    warnings_.push_back(fmt::format("{}={} is read up to '{}', which names no further device among the {} {}",
                                    variable, *value(variable), entry, view.size(),
                                    within_rocr ? fmt::format("that {} leaves", rocr_mask) : "here"));
  }

  const Environment& inherited_;
  Strings& warnings_;
};

using Leased = std::vector<const Gpu*>;

/// Runtimes count only the devices whose files they can open.
int number_among(const Gpu& gpu, const Leased& leased, const Gpus& all) {
  std::set<int> before;
  for (const Gpu& other : all) {
    const bool present = other.file.empty() ||
                         std::ranges::any_of(leased, [&](const Gpu* own) { return own->file == other.file; });
    if (present && other.device.vendor == gpu.device.vendor && other.ordinal && other.ordinal < gpu.ordinal)
      before.insert(*other.ordinal);
  }
  return static_cast<int>(before.size());
}

Strings names_in_runtime(Vendor vendor, const Leased& leased, const Gpus& all, OtherFiles others) {
  Strings names;
  for (const Gpu* gpu : leased) {
    if (gpu->device.vendor != vendor) continue;
    const bool renumbered = others == OtherFiles::hidden && vendor != Vendor::aws;
    names.push_back(gpu->by_uuid
                        ? gpu->uuid
                        : std::to_string(renumbered ? number_among(*gpu, leased, all) : *gpu->ordinal));
  }
  return names;
}

std::string counting_to(std::size_t count) {
  Strings numbers;
  for (std::size_t number = 0; number < count; ++number) numbers.push_back(std::to_string(number));
  return join(numbers, ",");
}

/// Older Neuron runtimes take a range and no list.
std::string as_range_if_possible(const Strings& cores) {
  const std::string range = cores.front() + "-" + cores.back();
  return cores.size() > 1 && mask_entries(neuron_mask, range) == cores ? range : join(cores, ",");
}

/// Nothing if the machine has no device of this vendor.
std::optional<std::string> number_of_no_device(Vendor vendor, const Gpus& all) {
  std::optional<int> last;
  for (const Gpu& gpu : all) {
    if (gpu.device.vendor == vendor) last = std::max(last, gpu.ordinal);
  }
  return last ? std::optional(std::to_string(*last + 1)) : std::nullopt;
}

/// HIP also reads CUDA's mask. Beside an AMD GPU, Ray refuses ROCr's mask without HIP's, and HIP's with a
/// CUDA mask that differs, even an empty one.
void mask_amd_and_nvidia(const Strings& amd, const Strings& nvidia, const Gpus& all, EnvChanges& changes) {
  if (!amd.empty()) {
    changes[rocr_mask] = join(amd, ",");
    changes[hip_mask] = counting_to(amd.size());
    // CUDA's mask cannot say "none" here, but CUDA does not start under an order that it does not know.
    if (number_of_no_device(Vendor::nvidia, all)) changes[cuda_order] = "NONE";
    return;
  }
  changes[cuda_mask] = join(nvidia, ",");
  if (!nvidia.empty()) changes[cuda_order] = "PCI_BUS_ID";
  if (nvidia.empty() || number_of_no_device(Vendor::amd, all)) {
    changes[rocr_mask] = "";  // It leaves HIP's mask nothing to choose from.
    changes[hip_mask] = changes[cuda_mask];
  }
}

}  // namespace

void apply_inherited_masks(const Environment& inherited, Gpus& gpus, Strings& warnings,
                           const std::function<Strings()>& ask_cuda) {
  const MaskReader reader(inherited, warnings);
  Gpus ordered;
  for (const View& view : {reader.through_rocm(full_view(gpus, Vendor::amd)),
                           reader.through_cuda(full_view(gpus, Vendor::nvidia), ask_cuda),
                           reader.through_unless_empty(intel_mask, full_view(gpus, Vendor::intel)),
                           reader.through_unless_empty(neuron_mask, full_view(gpus, Vendor::aws))}) {
    for (const Seen& seen : view) ordered.push_back(*seen.gpu);
  }
  std::ranges::copy_if(gpus, std::back_inserter(ordered),
                       [](const Gpu& gpu) { return !gpu.left_out.empty(); });
  gpus = std::move(ordered);
  reader.warn_of_opencl_mask();
}

Tiles inherited_tiles(const Environment& inherited) {
  const auto set = inherited.find(intel_hierarchy);
  const auto* known =
      set == inherited.end() ? hierarchies.end() : std::ranges::find(hierarchies, set->second);
  return known == hierarchies.end() ? Tiles::flat : static_cast<Tiles>(known - hierarchies.begin());
}

EnvChanges masks_for(const Leased& leased, const Gpus& all, OtherFiles others) {
  EnvChanges changes;
  for (const std::string& variable : visibility_variables()) changes[variable] = std::nullopt;
  const Strings amd = names_in_runtime(Vendor::amd, leased, all, others);
  const Strings nvidia = names_in_runtime(Vendor::nvidia, leased, all, others);
  const Strings intel = names_in_runtime(Vendor::intel, leased, all, others);
  const Strings neuron = names_in_runtime(Vendor::aws, leased, all, others);

  mask_amd_and_nvidia(amd, nvidia, all, changes);
  changes[intel_mask] = intel.empty() ? number_of_no_device(Vendor::intel, all) : join(intel, ",");
  // The mask's numbers depend on it, even the one that names no device.
  for (const Gpu& gpu : all) {
    if (gpu.device.vendor == Vendor::intel)
      changes[intel_hierarchy] = hierarchies.at(static_cast<std::size_t>(gpu.tiles));
  }
  changes[neuron_mask] =
      neuron.empty() ? number_of_no_device(Vendor::aws, all) : as_range_if_possible(neuron);
  return changes;
}

const Strings& visibility_variables() {
  static const Strings variables{rocr_mask,  hip_mask,        cuda_mask,   cuda_order,  opencl_mask,
                                 intel_mask, intel_hierarchy, neuron_mask, neuron_count};
  return variables;
}

}  // namespace coord::devices
