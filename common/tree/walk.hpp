#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/model/tree.hpp"
#include "common/tree/ignore.hpp"

namespace coord::tree {

/// What a walk needs to know about the place of its folder.
struct Surroundings {
  IgnoreRules rules;               ///< From the folders above.
  std::string prefix;              ///< The folder's path as those rules see it: empty, or ending in a slash.
  std::vector<fs::path> left_out;  ///< Spelled like the walk's own folder.
  bool own_files_only = false;     ///< Passes over foreign folders, and those that cannot be read.
  std::size_t most_files = SIZE_MAX;  ///< With so many found, it enters no further folder.
};

struct Listing {
  Strings files;    ///< And links.
  Strings folders;  ///< Each before those inside it.
};

/// What is under `folder` and not ignored, relative to it. Follows no link. Throws an `Error`.
Listing walk(const fs::path& folder, Surroundings surroundings = {});

/// Nothing if there is neither a file nor a link. Throws an `Error` if it cannot be read.
std::optional<TreeEntry> read_entry(const fs::path& folder, const std::string& path);

/// Nothing, with `errno` set, if the file cannot be read.
std::optional<std::string> file_digest(const fs::path& file);

}  // namespace coord::tree
