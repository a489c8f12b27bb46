#pragma once

#include "common/base/child.hpp"
#include "common/base/files.hpp"

namespace coord::runners {

/// The listing that an agent makes once for all ranks of a GoogleTest program, in the job's folder.
struct SharedListing {
  explicit SharedListing(const fs::path& folder)
      : report(folder / "listing.json"), printed(folder / "listing.txt") {}

  /// Stands in for running the command of a listing.
  Captured replay(const ChildOptions& options) const;

  fs::path report;
  fs::path printed;
};

}  // namespace coord::runners
