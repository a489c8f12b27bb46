#include "agent/devices/cores.hpp"

#include <algorithm>
#include <array>

#include <sched.h>

#include "common/base/text.hpp"

namespace coord::devices {
namespace {

/// One `cpu_set_t` holds 1,024 cores, and the kernel refuses a set that is smaller than the machine.
using CoreSet = std::array<cpu_set_t, 8>;

std::string text_in(const fs::path& file) { return std::string(trim(try_read_file(file).value_or(""))); }

std::optional<std::int64_t> cores_of_group(const fs::path& group) {
  Strings numbers = split(text_in(group / "cpu.max"), ' ');
  if (numbers.size() != 2)
    numbers = {text_in(group / "cpu.cfs_quota_us"), text_in(group / "cpu.cfs_period_us")};
  const std::int64_t quota = parse_integer(numbers[0]).value_or(0);
  const std::int64_t period = parse_integer(numbers[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota + period - 1) / period;
}

std::optional<std::int64_t> bytes_of_group(const fs::path& group) {
  const auto bytes = parse_integer(text_in(group / "memory.max"));
  return bytes ? bytes : parse_integer(text_in(group / "memory.limit_in_bytes"));
}

std::optional<std::int64_t> least_limit(const fs::path& cgroups, std::string_view membership,
                                        const std::string& controller,
                                        std::optional<std::int64_t> (*limit_of)(const fs::path&)) {
  std::optional<std::int64_t> least;
  for (const std::string& line : split_lines(membership)) {
    const Strings fields = split(line, ':');
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    // Every ancestor limits it too.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const auto limit = limit_of(cgroups / (unified ? "" : controller) / group))
        least = std::min(*limit, least.value_or(*limit));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace

std::vector<int> allowed_cores() {
  CoreSet set{};
  if (sched_getaffinity(0, sizeof set, set.data()) != 0) return {0};
  std::vector<int> cores;
  for (std::size_t core = 0; core < sizeof set * 8; ++core) {
    if (CPU_ISSET_S(core, sizeof set, set.data())) cores.push_back(static_cast<int>(core));
  }
  return cores;
}

bool bind_to_cores(const std::vector<int>& cores) {
  CoreSet set{};
  for (const int core : cores) CPU_SET_S(core, sizeof set, set.data());
  return sched_setaffinity(0, sizeof set, set.data()) == 0;
}

std::optional<int> core_quota(const fs::path& cgroups, std::string_view membership) {
  const auto cores = least_limit(cgroups, membership, "cpu", cores_of_group);
  return cores ? std::optional(static_cast<int>(*cores)) : std::nullopt;
}

std::uint64_t usable_memory(std::string_view meminfo, const fs::path& cgroups, std::string_view membership) {
  constexpr std::string_view key = "MemAvailable:";
  std::optional<std::int64_t> least = least_limit(cgroups, membership, "memory", bytes_of_group);
  for (const std::string& line : split_lines(meminfo)) {
    if (!line.starts_with(key)) continue;
    if (const auto kilobytes = parse_integer(trim(replace_all(line.substr(key.size()), "kB", ""))))
      least = std::min(*kilobytes * 1024, least.value_or(*kilobytes * 1024));
  }
  return std::max<std::int64_t>(least.value_or(0), 0);
}

}  // namespace coord::devices
