#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/time.hpp"
#include "common/model/tree.hpp"

namespace coord::tree {

/// Notices when the code of a version is edited under a run. Other files are not watched, since tests write
/// snapshots and the like. All threads may use it at once.
class CodeWatch {
 public:
  /// `files` count from `folder`, which has just been found to hold them.
  void add(const fs::path& folder, const std::vector<TreeEntry>& files);

  /// A file that has had other contents, or none. It stays the answer even if that is undone.
  std::optional<fs::path> edited_file();
  /// As `edited_file`, but it looks again only so often that looking takes a small share of the time.
  std::optional<fs::path> edited_file_lately();

 private:
  struct Watched {
    fs::path file;
    std::string digest;
    fs::file_time_type written;
  };

  void look();

  std::mutex mutex_;
  std::vector<Watched> files_;
  std::optional<fs::path> edited_;
  Seconds next_look_{};
};

}  // namespace coord::tree
