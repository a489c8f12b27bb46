#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

/// The journal's file format: the line "coord journal 1", then frames. A frame is the length and the CRC-32
/// of its payload, each as four little-endian bytes, and the payload.
namespace coord::store {

std::string journal_heading();

void append_frame(std::string& bytes, std::string_view payload);

class FrameReader {
 public:
  /// Throws an `Error` for a file that cannot be read, is no journal or is of a newer format.
  explicit FrameReader(fs::path path);

  /// Valid until the next call. Nothing at the end, or at a frame that is torn or damaged.
  std::optional<std::string_view> next();
  /// Where the last good frame ends; 0 if even the heading is torn.
  std::uint64_t good_bytes() const { return good_bytes_; }
  /// Whether reading stopped at a frame that is all there, yet wrong.
  bool damaged() const { return damaged_; }

 private:
  /// The next `count` bytes, or fewer at the end of the file.
  std::string_view peek(std::size_t count);
  void skip(std::size_t count);

  fs::path path_;
  Fd fd_;
  std::string buffer_;
  std::size_t used_ = 0;
  std::uint64_t good_bytes_ = 0;
  bool damaged_ = false;
};

}  // namespace coord::store
