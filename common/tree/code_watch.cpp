#include "common/tree/code_watch.hpp"

#include <utility>

#include "common/tree/file_kinds.hpp"
#include "common/tree/walk.hpp"

namespace coord::tree {
namespace {

/// One value stands for every file that is missing.
fs::file_time_type time_written(const fs::path& file) {
  std::error_code ignored;
  return fs::last_write_time(file, ignored);
}

}  // namespace

void CodeWatch::add(const fs::path& folder, const std::vector<TreeEntry>& files) {
  const std::scoped_lock lock(mutex_);
  for (const TreeEntry& entry : files) {
    if (entry.role == FileRole::code || (entry.role == FileRole::tracked && is_script_or_setting(entry.path)))
      files_.push_back({folder / entry.path, entry.digest, time_written(folder / entry.path)});
  }
}

std::optional<fs::path> CodeWatch::edited_file() {
  const std::scoped_lock lock(mutex_);
  look();
  return edited_;
}

std::optional<fs::path> CodeWatch::edited_file_lately() {
  constexpr int rest_per_look = 50;
  const std::scoped_lock lock(mutex_);
  if (const Seconds began = monotonic_now(); began >= next_look_) {
    look();
    next_look_ = began + rest_per_look * (monotonic_now() - began);
  }
  return edited_;
}

void CodeWatch::look() {
  for (Watched& watched : files_) {
    if (edited_) return;
    const fs::file_time_type written = time_written(watched.file);
    if (std::exchange(watched.written, written) != written && file_digest(watched.file) != watched.digest)
      edited_ = watched.file;
  }
}

}  // namespace coord::tree
