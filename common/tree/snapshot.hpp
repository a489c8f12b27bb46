#pragma once

#include <optional>

#include "common/tree/receiver.hpp"
#include "common/tree/scan.hpp"

namespace coord::tree {

/// A copy of a suite's folder as it is now, so that an agent that comes late gets what the first one got.
/// It stays in `cache`, and the next snapshot copies only what has changed.
class Snapshot {
 public:
  /// Throws an `Error`.
  Snapshot(const fs::path& folder, const ScanRules& rules, const fs::path& cache);

  const fs::path& folder() const { return copy_; }
  const msg::Sync& contents() const { return contents_; }
  const Strings& withheld() const { return withheld_; }

 private:
  void take(const fs::path& folder, const ScanRules& rules, const fs::path& cache);

  msg::Sync contents_;
  Strings withheld_;
  std::optional<Receiver> receiver_;
  fs::path copy_;
};

}  // namespace coord::tree
