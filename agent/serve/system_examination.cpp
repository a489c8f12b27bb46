#include <fmt/core.h>
#include <sys/resource.h>

#include "agent/serve/examination.hpp"

namespace coord::serve {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;

Diagnosis free_space(const fs::path& folder, const std::string& advice) {
  std::error_code error;
  const std::uint64_t bytes = fs::space(folder, error).available;
  if (error) return {"Disk", Grade::warning, fmt::format("{}: {}", folder.string(), error.message()), advice};
  const std::string text = fmt::format("{} has {} free", folder.string(), format_bytes(bytes));
  if (bytes >= 1024 * mebibyte) return {"Disk", Grade::ok, text};
  return {"Disk", bytes < 16 * mebibyte ? Grade::problem : Grade::warning, text, advice};
}

rlim_t soft_limit(int resource) {
  rlimit limit{};
  return ::getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

Diagnosis process_limits(const Offer& offer) {
  // A worker with a large framework has dozens of threads, and each counts as a process.
  constexpr rlim_t threads_per_slot = 64;
  const rlim_t files = soft_limit(RLIMIT_NOFILE);
  const rlim_t processes = soft_limit(RLIMIT_NPROC);
  const rlim_t locked = soft_limit(RLIMIT_MEMLOCK);
  const auto number = [](rlim_t limit) {
    return limit == RLIM_INFINITY ? "unlimited" : std::to_string(limit);
  };
  Strings advice;
  if (files < 1024) advice.emplace_back("Raise `ulimit -n` to 1024 or more.");
  if (processes < threads_per_slot * offer.slots())
    advice.push_back(fmt::format("Raise `ulimit -u` to {} or more.", threads_per_slot * offer.slots()));
  if (!offer.devices.empty() && soft_limit(RLIMIT_AS) != RLIM_INFINITY)
    advice.emplace_back("Lift `ulimit -v`: GPU runtimes reserve far more addresses than they use.");
  return {"Limits", advice.empty() ? Grade::ok : Grade::warning,
          fmt::format("{} open files, {} processes, {} locked memory, for {}", number(files),
                      number(processes), locked == RLIM_INFINITY ? "unlimited" : format_bytes(locked),
                      counted(offer.slots(), "slot")),
          join(advice, " ")};
}

}  // namespace

Diagnoses examine_system(const Offer& offer, const std::optional<fs::path>& root) {
  Diagnoses found{
      free_space(env_value("TMPDIR").value_or("/tmp"), "Free some, or give the agent another TMPDIR.")};
  if (root) found.push_back(free_space(*root, "Free some, if the suite writes there."));
  Diagnosis shared = free_space("/dev/shm", "NCCL and data loaders need more. Give a container --shm-size.");
  shared.grade = std::min(shared.grade, Grade::warning);  // Many suites never use it.
  found.push_back(std::move(shared));
  found.push_back(process_limits(offer));
  return found;
}

}  // namespace coord::serve
