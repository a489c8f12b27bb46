#include "agent/devices/cores.hpp"

#include <algorithm>
#include <array>

#include <sched.h>

#include "common/base/text.hpp"

namespace coord::devices {
namespace {

/// One `cpu_set_t` holds 1,024 cores, and the kernel refuses a set that is smaller than the machine.
using CoreSet = std::array<cpu_set_t, 8>;

std::optional<int> quota_of_group(const fs::path& group) {
  const auto text = [&](const char* file) {
    return std::string(trim(try_read_file(group / file).value_or("")));
  };
  Strings numbers = split(text("cpu.max"), ' ');
  if (numbers.size() != 2) numbers = {text("cpu.cfs_quota_us"), text("cpu.cfs_period_us")};
  const std::int64_t quota = parse_integer(numbers[0]).value_or(0);
  const std::int64_t period = parse_integer(numbers[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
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
  std::optional<int> least;
  for (const std::string& line : split_lines(membership)) {
    const Strings fields = split(line, ':');
    if (fields.size() != 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
    // Every ancestor limits it too.
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of_group(cgroups / (unified ? "" : "cpu") / group))
        least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace coord::devices
