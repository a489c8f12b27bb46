#pragma once

#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/model/tree.hpp"

/// A suite's files, by content: to compare two checkouts, or to copy one.
namespace coord::tree {

struct ScanRules {
  std::vector<fs::path> left_out;
  /// Paths from the folder that are taken even if they are ignored or hold secrets. A link that leads out of
  /// the folder to one of them is replaced with what it points to.
  Strings wanted;
};

struct Scan {
  std::vector<TreeEntry> entries;  ///< Files and links, in name order.
  Strings withheld;                ///< Files with secrets that no repository tracks.
};

/// Leaves out what git would ignore (in a repository or not), `.git`, `.coord` and `__pycache__`. Throws an
/// `Error`.
Scan scan(const fs::path& folder, const ScanRules& rules = {});

}  // namespace coord::tree
