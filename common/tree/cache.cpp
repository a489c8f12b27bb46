#include "common/tree/cache.hpp"

#include <algorithm>
#include <cerrno>
#include <functional>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/digest.hpp"
#include "common/base/environment.hpp"
#include "common/base/error.hpp"

namespace coord::tree {
namespace {

// Each place has a file beside it that is its lock, holds its size, and by its age tells its last use.
constexpr std::string_view lock_suffix = ".lock";

fs::path lock_of(const fs::path& place) { return place.string().append(lock_suffix); }

/// Empty if someone else holds it.
Fd try_lock(const fs::path& place) {
  const fs::path path = lock_of(place);
  Fd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!lock) throw Error("cannot write {}: {}. Choose another --workdir", path.string(), errno_text());
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return {};
    throw Error("cannot lock {}: {}. Choose a --workdir on a local disk", path.string(), errno_text());
  }
  struct stat status {};
  const bool evicted_meanwhile = ::fstat(lock.get(), &status) != 0 || status.st_nlink == 0;
  return evicted_meanwhile ? Fd() : std::move(lock);
}

struct OtherPlace {
  fs::path folder;
  fs::file_time_type used;
  std::uint64_t bytes = 0;
};

/// The most recently used first.
std::vector<OtherPlace> places_beside(const fs::path& own) {
  std::vector<OtherPlace> places;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(own.parent_path(), error)) {
    if (entry.path().extension() != lock_suffix || entry.path() == lock_of(own)) continue;
    const auto bytes = parse_integer(try_read_file(entry.path()).value_or(""));
    places.push_back({.folder = fs::path(entry.path()).replace_extension(),
                      .used = entry.last_write_time(error),
                      .bytes = static_cast<std::uint64_t>(bytes.value_or(0))});
  }
  std::ranges::sort(places, std::greater{}, &OtherPlace::used);
  return places;
}

bool try_evict(const fs::path& place) {
  if (::access(lock_of(place).c_str(), W_OK) != 0) return false;  // Another user's.
  const Fd lock = try_lock(place);
  if (!lock) return false;
  remove_tree(place);
  ::unlink(lock_of(place).c_str());
  return true;
}

void make_writable(const fs::path& top) {
  std::error_code error;
  const auto open_up = [&](const fs::path& path) {
    if (fs::is_directory(fs::symlink_status(path, error))) {
      fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, error);
    }
  };
  open_up(top);
  for (fs::recursive_directory_iterator entry(top, error), end; entry != end; entry.increment(error)) {
    open_up(entry->path());
  }
}

}  // namespace

fs::path default_cache_folder() {
  if (const auto cache = env_value("XDG_CACHE_HOME")) return fs::path(*cache) / "coord";
  const auto home = env_value("HOME");
  if (home && ::access(home->c_str(), W_OK) == 0) return fs::path(*home) / ".cache/coord";

  // Code runs from here, so nobody else may have prepared it.
  fs::path folder = fmt::format("/tmp/coord-cache-{}", ::geteuid());
  ::mkdir(folder.c_str(), 0700);
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid()) {
    throw Error("cannot keep the suite's copy in {}, which is not this user's. Pass --workdir",
                folder.string());
  }
  return folder;
}

CachePlace::CachePlace(const fs::path& cache, std::string_view suite) {
  const fs::path places = fs::absolute(cache) / "coord-sync";
  make_folders(places);
  for (int number = 1; !lock_; ++number) {
    folder_ = places / fmt::format("{}-{}", digest_of(suite).substr(0, 12), number);
    lock_ = try_lock(folder_);
  }
  make_folders(folder_);
}

void CachePlace::make_room(std::uint64_t own_bytes, const CacheLimits& limits) {
  const std::string size = std::to_string(own_bytes);
  if (::ftruncate(lock_.get(), 0) != 0 || ::pwrite(lock_.get(), size.data(), size.size(), 0) < 0) {
    throw Error("cannot write {}: {}", lock_of(folder_).string(), errno_text());
  }
  std::size_t copies = 1;
  std::uint64_t bytes = own_bytes;
  for (const OtherPlace& other : places_beside(folder_)) {
    const bool fits = copies < limits.copies && bytes + other.bytes <= limits.bytes;
    if (!fits && try_evict(other.folder)) continue;
    ++copies;
    bytes += other.bytes;
  }
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error && fs::is_directory(fs::symlink_status(path))) {
    make_writable(path);
    fs::remove_all(path, error);
  }
  if (error) throw Error("cannot remove {}: {}", path.string(), error.message());
}

}  // namespace coord::tree
