#include "agent/devices/inventory.hpp"

#include <algorithm>
#include <set>

#include "agent/devices/detection.hpp"
#include "agent/devices/masks.hpp"
#include "agent/devices/probe.hpp"
#include "common/base/error.hpp"
#include "common/base/glob.hpp"

namespace coord::devices {
namespace {

/// No runtime orders two vendors, so they go by where their first cards sit.
void order_vendors(Gpus& gpus) {
  std::map<Vendor, std::string> first_card;
  for (const Gpu& gpu : gpus) {
    if (gpu.left_out.empty()) first_card.try_emplace(gpu.device.vendor, gpu.device.pci);
  }
  std::ranges::stable_sort(gpus, {}, [&](const Gpu& gpu) { return first_card[gpu.device.vendor]; });
}

/// Numbers those on offer, and moves the rest behind them.
void renumber(Inventory& inventory) {
  Gpus offered;
  Gpus rest;
  for (Gpu& gpu : inventory.gpus) {
    gpu.device.index = static_cast<int>(offered.size());
    (gpu.left_out.empty() ? offered : rest).push_back(std::move(gpu));
  }
  inventory.offered = offered.size();
  inventory.gpus = std::move(offered);
  inventory.gpus.insert(inventory.gpus.end(), rest.begin(), rest.end());
}

void keep_only(Inventory& inventory, const std::string& otherwise,
               const std::function<bool(const Device&)>& wanted) {
  for (Gpu& gpu : inventory.gpus) {
    if (gpu.left_out.empty() && !wanted(gpu.device)) gpu.left_out = otherwise;
  }
  renumber(inventory);
}

void keep_listed(Inventory& inventory, const cli::Given<std::vector<int>>& listed) {
  if (!listed.is_set()) return;
  const std::string& text = listed.texts.back();
  if (const std::size_t last = std::ranges::max(listed.value); last >= inventory.offered) {
    throw Error("--devices {}: there is no GPU {} among the {} here. `coord-agent devices` lists them", text,
                last, inventory.offered);
  }
  keep_only(inventory, "outside --devices " + text,
            [&](const Device& device) { return std::ranges::count(listed.value, device.index) > 0; });
}

bool has_wanted_architecture(const Device& device, const Strings& patterns) {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return wildcard_matches(to_lower(pattern), device.arch);
         });
}

/// A card that a mask or `--arch` excludes does not count, which is how to ask for the integrated GPU.
void prefer_cards(Gpus& gpus, const Strings& patterns) {
  const auto is_wanted_card = [&](const Gpu& gpu) {
    return gpu.left_out.empty() && !gpu.integrated && has_wanted_architecture(gpu.device, patterns);
  };
  if (std::ranges::none_of(gpus, is_wanted_card)) return;
  for (Gpu& gpu : gpus) {
    if (gpu.left_out.empty() && gpu.integrated) gpu.left_out = "integrated, beside a discrete card";
  }
}

void keep_architectures(Inventory& inventory, const cli::OfferOptions& options) {
  const Strings& patterns = options.architectures;
  keep_only(inventory, "outside --arch " + join(patterns, ", "),
            [&](const Device& device) { return has_wanted_architecture(device, patterns); });
  if (options.one_per_arch) {
    std::set<std::pair<Vendor, std::string>> seen;
    keep_only(inventory, "--one-per-arch",
              [&](const Device& device) { return seen.emplace(device.vendor, device.arch).second; });
  }
}

void keep_part(Inventory& inventory, const cli::Part& part) {
  const std::size_t first = part.first(inventory.offered);
  const std::size_t last = part.last(inventory.offered);
  keep_only(inventory, "in another agent's --part", [&](const Device& device) {
    return std::cmp_greater_equal(device.index, first) && std::cmp_less(device.index, last);
  });
}

Sources sources_from(const cli::OfferOptions& options, const Environment& inherited) {
  Sources sources{.topology = options.topology,
                  .kfd = options.kfd,
                  .tiles = inherited_tiles(inherited),
                  .limit = options.library_timeout};
  if (options.dev.is_set()) {
    if (std::error_code unreadable; !fs::is_directory(options.dev.value, unreadable))
      options.dev.refuse("a folder of device files");
    sources.dev = fs::canonical(options.dev.value);
  }
  return sources;
}

}  // namespace

Inventory take_inventory(const cli::OfferOptions& options, const Environment& inherited) {
  Inventory inventory = detect(sources_from(options, inherited));
  apply_inherited_masks(inherited, inventory.gpus, inventory.warnings, [&] {
    return Probe({.vendor = Vendor::nvidia}, inherited, inventory.library_limit).report().seen;
  });
  prefer_cards(inventory.gpus, options.architectures);
  order_vendors(inventory.gpus);
  renumber(inventory);
  for (Gpu& gpu : inventory.gpus) gpu.device.number = gpu.device.index;
  keep_listed(inventory, options.devices);
  keep_architectures(inventory, options);
  keep_part(inventory, options.part);
  return inventory;
}

}  // namespace coord::devices
