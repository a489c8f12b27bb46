#include "common/model/device.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord {

std::string_view name_of(Vendor vendor) {
  constexpr std::array<std::string_view, 4> names{"amd", "nvidia", "intel", "aws"};
  return names.at(static_cast<std::size_t>(vendor));
}

int most_workers_per_gpu(const Offer& offer) {
  // Even a worker that only waits has to start, and each has a context on the GPU.
  constexpr int per_core = 8;
  constexpr int most = 16;
  return std::clamp(per_core * offer.cores / std::max(static_cast<int>(offer.devices.size()), 1), 1, most);
}

std::string describe_devices(const std::vector<Device>& devices) {
  std::map<std::string, int> kinds;
  for (const Device& device : devices)
    ++kinds[device.arch.empty() ? std::string(name_of(device.vendor)) : device.arch];
  Strings parts;
  for (const auto& [kind, count] : kinds) parts.push_back(fmt::format("{} x {}", count, kind));
  return parts.empty() ? "no GPU" : join(parts, ", ");
}

std::string describe_lease(const Lease& lease) {
  if (lease.devices.empty()) return "CPU";
  Strings indices;
  for (const int device : lease.devices) indices.push_back(std::to_string(device));
  return (indices.size() == 1 ? "GPU " : "GPUs ") + join(indices, ",");
}

std::optional<std::vector<int>> parse_ranges(std::string_view text) {
  constexpr std::int64_t limit = 4096;
  std::vector<int> numbers;
  for (const std::string& range : split(text, ',')) {
    const Strings ends = split(range, '-');
    if (ends.empty() || ends.size() > 2) return std::nullopt;
    const auto first = parse_integer(trim(ends.front()));
    const auto last = parse_integer(trim(ends.back()));
    if (!first || !last || *first > *last || *last >= limit || std::ssize(numbers) > limit)
      return std::nullopt;
    for (auto number = *first; number <= *last; ++number) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

}  // namespace coord
