#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::suite {

/// Expands globs on disk. It enters only folders that a glob can match, and reads each of them once.
class FileFinder {
 public:
  explicit FileFinder(fs::path root) : root_(std::move(root)) {}

  /// The files that match, from the root. Wildcards pass over hidden names, and `**` over environments and
  /// caches.
  Strings find(std::string_view glob);

  /// A line for each folder that could not be read.
  const Strings& warnings() const { return warnings_; }

 private:
  struct Entry {
    std::string name;
    bool is_folder = false;
    bool is_link = false;
  };

  void walk(const std::string& folder, std::span<const std::string> names, Strings& found);
  void walk_any_depth(const std::string& folder, std::span<const std::string> names, Strings& found);
  bool worth_entering(const std::string& folder, const Entry& entry);
  const std::vector<Entry>& entries(const std::string& folder);

  fs::path root_;
  std::map<std::string, std::vector<Entry>> folders_;  ///< By path from the root, with a final slash.
  Strings warnings_;
};

}  // namespace coord::suite
