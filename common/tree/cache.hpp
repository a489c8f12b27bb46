#pragma once

#include <cstdint>
#include <string_view>

#include "common/base/files.hpp"

namespace coord::tree {

struct CacheLimits {
  std::size_t copies = 8;
  std::uint64_t bytes = std::uint64_t{16} << 30U;
};

/// For an agent without `--workdir`: under ~/.cache, or under /tmp for a user without a writable home.
fs::path default_cache_folder();

/// A place in the cache for one suite. No other agent uses or evicts it while its owner lives.
class CachePlace {
 public:
  /// Takes the suite's first place that is free. Throws an `Error`.
  CachePlace(const fs::path& cache, std::string_view suite);

  const fs::path& folder() const { return folder_; }

  /// Records this place's size, and evicts free places, the least recently used first, to keep the limits.
  void make_room(std::uint64_t own_bytes, const CacheLimits& limits);

 private:
  fs::path folder_;
  Fd lock_;
};

/// Like `fs::remove_all`, but read-only folders go too. Follows no link.
void remove_tree(const fs::path& path);

}  // namespace coord::tree
