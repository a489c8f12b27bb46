#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/files.hpp"
#include "common/model/limits.hpp"

namespace coord::jobs {

/// Output of any length in bounded memory. The head is passed on as it comes, and the tail at the end.
class BoundedLog {
 public:
  explicit BoundedLog(std::size_t limit = limits::log_bytes);

  /// Returns the part of `bytes` that belongs to the head.
  std::string_view add(std::string_view bytes);
  /// What follows the head: a line that says how much was cut, if anything was, and the tail.
  std::string rest() const;

  /// The last `bytes`, or as many as are kept.
  std::string last(std::size_t bytes) const;
  /// The first and the last bytes, short enough for a result.
  std::string excerpt() const;

 private:
  std::size_t tail_limit_;
  std::size_t head_limit_;
  std::uint64_t total_ = 0;
  std::string first_;
  std::string recent_;
};

/// The same excerpt of a file of any size. Empty if it cannot be read.
std::string file_excerpt(const fs::path& path);

}  // namespace coord::jobs
