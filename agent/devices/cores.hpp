#pragma once

#include <optional>
#include <vector>

#include "common/base/files.hpp"

namespace coord::devices {

/// The cores that this process may run on, ascending.
std::vector<int> allowed_cores();

/// Binds this process and what it starts. False, with `errno` set, on failure.
bool bind_to_cores(const std::vector<int>& cores);

/// How many cores' worth of time the cgroups allow, rounded up. A container often sees every core of its host
/// and may use few. `membership` is in the form of /proc/self/cgroup.
std::optional<int> core_quota(const fs::path& cgroups, std::string_view membership);

/// The bytes that are free by `meminfo`, in the form of /proc/meminfo, as far as the cgroups allow. 0 if
/// unknown.
std::uint64_t usable_memory(std::string_view meminfo, const fs::path& cgroups, std::string_view membership);

}  // namespace coord::devices
