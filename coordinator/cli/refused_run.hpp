#pragma once

#include <optional>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::commands {

/// The reports that lie where a `coord run` is about to write. If that run is refused, a CI job would upload
/// them as its own.
class EarlierReports {
 public:
  /// `words` follow `run` on a command line that may be wrong in any way.
  explicit EarlierReports(const Strings& words);

  /// Takes them away, unless they have been replaced or another run is using their folder.
  void withdraw() const;

 private:
  fs::path folder_;
  bool is_latest_link_ = false;
  /// Compared only with itself, since a file server's clock may be wrong.
  std::optional<fs::file_time_type> written_;
};

}  // namespace coord::commands
