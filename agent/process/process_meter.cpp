#include "agent/process/process_meter.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <unistd.h>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::process {
namespace {

/// The words of a file of /proc. Those of `stat` count from the state, since the name before it may hold any.
std::vector<std::int64_t> numbers_in(const fs::path& file) {
  const std::string text = try_read_file(file).value_or("");
  std::vector<std::int64_t> numbers;
  for (const std::string& word : split(trim(std::string_view(text).substr(text.rfind(')') + 1)), ' '))
    numbers.push_back(parse_integer(word).value_or(0));
  return numbers;
}

}  // namespace

void ProcessMeter::sample(pid_t root, Seconds now) {
  enum : std::size_t { user_ticks = 11, system_ticks, reaped_user_ticks, reaped_system_ticks };
  enum : std::size_t { resident_pages = 1, file_pages };
  std::int64_t ticks = 0;
  std::int64_t pages = 0;
  for (std::vector<std::int64_t> left{root}; !left.empty();) {
    const std::int64_t pid = left.back();
    left.pop_back();
    const fs::path folder = fmt::format("/proc/{}", pid);
    const auto times = numbers_in(folder / "stat");
    const auto memory = numbers_in(folder / "statm");
    if (times.size() <= reaped_system_ticks || memory.size() <= file_pages) {
      if (pid == root) return;
      continue;
    }
    ticks += times[user_ticks] + times[system_ticks] + times[reaped_user_ticks] + times[reaped_system_ticks];
    pages += std::max<std::int64_t>(memory[resident_pages] - memory[file_pages], 0);
    std::error_code gone;
    for (fs::directory_iterator thread(folder / "task", gone), end; thread != end; thread.increment(gone))
      std::ranges::copy(numbers_in(thread->path() / "children"), std::back_inserter(left));
  }
  if (std::exchange(root_, root) != root) restart();
  last_ = {now, Seconds(static_cast<double>(ticks) / static_cast<double>(::sysconf(_SC_CLK_TCK)))};
  if (!first_) first_ = last_;
  peak_bytes_ = std::max<std::uint64_t>(peak_bytes_.value_or(0), pages * ::sysconf(_SC_PAGESIZE));
}

std::optional<int> ProcessMeter::core_percent() const {
  constexpr Seconds least_span{0.1};  // The kernel counts in hundredths of a second.
  if (!first_ || last_.at - first_->at < least_span) return std::nullopt;
  return std::max(static_cast<int>(100 * ((last_.cpu - first_->cpu) / (last_.at - first_->at))), 0);
}

}  // namespace coord::process
