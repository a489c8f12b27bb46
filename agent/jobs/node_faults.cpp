#include "agent/jobs/node_faults.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "common/base/text.hpp"

namespace coord::jobs {
namespace {

struct Room {
  std::uintmax_t bytes = 0;
  std::uintmax_t files = 0;
};

/// With less, the next write may fail.
constexpr Room nearly_none{.bytes = 1U << 20U, .files = 16};
/// What any suite may count on.
constexpr Room fair_share{.bytes = 64U << 20U, .files = 1000};
constexpr rlim_t usual_file_limit = 1024;
/// A Python worker keeps its own descriptors from 100 upwards.
constexpr rlim_t least_file_limit = 128;

bool is_within(const Room& room, const Room& limit) {
  return room.bytes < limit.bytes || room.files < limit.files;
}

bool mentions(const Result& failure, std::string_view cause) {
  return std::ranges::any_of(std::array{&failure.message, &failure.text, &failure.out, &failure.err},
                             [&](const std::string* text) { return contains(*text, cause); });
}

std::optional<Room> free_room(const fs::path& folder) {
  struct statvfs status {};
  if (::statvfs(folder.c_str(), &status) != 0 || status.f_blocks == 0) return std::nullopt;
  // Some file systems do not count their files.
  return Room{status.f_bavail * status.f_frsize, status.f_files == 0 ? fair_share.files : status.f_favail};
}

/// The room that there would be without the run's own files, counted no further than `fair_share`.
Room room_without_run(Room room, const fs::path& scratch) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(scratch, fs::directory_options::skip_permission_denied, error);
       !error && entry != fs::recursive_directory_iterator() && is_within(room, fair_share);
       entry.increment(error)) {
    ++room.files;
    std::error_code no_size;
    const std::uintmax_t size = entry->is_symlink(no_size) ? 0 : entry->file_size(no_size);
    if (!no_size) room.bytes += size;
  }
  return room;
}

std::optional<std::string> full_disk(const Result& failure, const fs::path& scratch) {
  const auto room = free_room(scratch);
  if (!room || !(is_within(*room, nearly_none) || mentions(failure, "No space left on device")))
    return std::nullopt;
  if (!is_within(room_without_run(*room, scratch), fair_share)) return std::nullopt;
  return fmt::format(
      "its TMPDIR {} is full, with {} left. Make room there, or give the agent another",
      scratch.parent_path().string(),
      room->files < fair_share.files ? counted(room->files, "inode") : format_bytes(room->bytes));
}

std::optional<std::string> file_limit_below(rlim_t enough) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= enough) return std::nullopt;
  return fmt::format("its limit of {} open files is too low. Raise `ulimit -n` to {} or more", limit.rlim_cur,
                     usual_file_limit);
}

}  // namespace

std::optional<std::string> node_fault() { return file_limit_below(least_file_limit); }

std::optional<std::string> node_fault_behind(const Result& failure, const fs::path& scratch) {
  if (auto fault = full_disk(failure, scratch)) return fault;
  return mentions(failure, "Too many open files") ? file_limit_below(usual_file_limit) : std::nullopt;
}

}  // namespace coord::jobs
