#pragma once

#include <string>

#include "common/base/files.hpp"

namespace coord::report {

/// An output folder, which no other coord writes to for as long as this lives.
class OutputClaim {
 public:
  /// Creates the folder. Throws an `Error` if it cannot be written, or if a run is using it.
  explicit OutputClaim(fs::path out);

  /// From now on the folder's files belong to this run.
  void assign_to(const std::string& run_id);

 private:
  fs::path out_;
  Fd marker_;
};

/// The id of the run that last started in the folder. Empty if none has.
std::string owner_of(const fs::path& out);

/// Throws an `Error` if another run has started in the folder since this one.
void require_owner(const fs::path& out, const std::string& run_id);

}  // namespace coord::report
