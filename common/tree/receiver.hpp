#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/digest.hpp"
#include "common/model/messages.hpp"
#include "common/tree/cache.hpp"

namespace coord::tree {

/// Brings an agent's copy of a suite up to date. It writes only inside its place in `cache`, whatever it is
/// sent. Keep it for as long as the copy is in use. Every call may throw an `Error`.
class Receiver {
 public:
  /// `cache` is `--workdir` or `default_cache_folder()`, and may hold other things too.
  Receiver(const fs::path& cache, msg::Sync sync, const CacheLimits& limits = {});

  /// The contents that the copy lacks.
  msg::Want want() const;
  void add(const msg::Blob& blob);
  /// Once all that is wanted has come. Returns the copy, which stands for the folder of coord.toml.
  fs::path finish();

 private:
  struct Arrival {
    Arrival(const fs::path& path, std::string expected) : file(path), expected_digest(std::move(expected)) {}

    AtomicFile file;
    std::string expected_digest;
    Digest digest;
    std::uint64_t bytes = 0;
  };

  void find_outdated();
  void install(const TreeEntry& entry) const;
  void remove_withdrawn() const;
  void remove_strangers() const;

  std::vector<TreeEntry> entries_;
  CachePlace place_;
  fs::path copy_;
  fs::path incoming_;  ///< Contents by digest, until they are installed.
  std::vector<TreeEntry> outdated_;
  std::map<std::string, TreeEntry> wanted_;  ///< By digest.
  std::optional<Arrival> arrival_;
};

}  // namespace coord::tree
