#pragma once

#include <cstdint>
#include <optional>

#include <sys/types.h>

#include "common/base/time.hpp"

namespace coord::process {

/// How much of the cores and of the machine's memory a process takes, with all its descendants.
class ProcessMeter {
 public:
  /// The use of cores counts anew for another `root`.
  void sample(pid_t root, Seconds now);
  /// Forgets the use of cores so far.
  void restart() { first_.reset(); }

  /// 100 for each busy core. Nothing if the samples lie too close together.
  std::optional<int> core_percent() const;
  /// Without mapped files, which all workers share.
  std::optional<std::uint64_t> peak_bytes() const { return peak_bytes_; }

 private:
  struct Sample {
    Seconds at{};
    Seconds cpu{};
  };

  pid_t root_ = 0;
  std::optional<Sample> first_;
  Sample last_;
  std::optional<std::uint64_t> peak_bytes_;
};

}  // namespace coord::process
