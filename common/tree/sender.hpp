#pragma once

#include <deque>
#include <optional>

#include "common/base/files.hpp"
#include "common/model/messages.hpp"

namespace coord::tree {

/// Reads the contents that one agent wants, a piece at a time.
class Sender {
 public:
  /// Digests that `sync` does not hold are passed over.
  Sender(fs::path folder, const msg::Sync& sync, const msg::Want& want);

  /// Nothing once all is sent. Throws an `Error` if a file can no longer be read.
  std::optional<msg::Blob> next();

  /// How much is wanted in all.
  std::size_t files() const { return files_; }
  std::uint64_t bytes() const { return bytes_; }

 private:
  fs::path folder_;
  std::deque<TreeEntry> unsent_;
  Fd file_;  ///< The first of them, once it is begun.
  std::uint64_t offset_ = 0;
  std::size_t files_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace coord::tree
