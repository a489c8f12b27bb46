#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/model/tree.hpp"

/// A suite's files, by content: to compare two checkouts, or to copy one.
namespace coord::tree {

/// The files and links under `folder`, in name order. Leaves out what git would ignore (in a repository or
/// not), `.git`, `.coord`, `__pycache__` and the folders `left_out`. Throws an `Error`.
std::vector<TreeEntry> scan(const fs::path& folder, const std::vector<fs::path>& left_out = {});

/// The digests of `paths`, which are relative to `root`. Follows links, and omits what cannot be read.
std::vector<TreeEntry> hash_files(const fs::path& root, const Strings& paths);

/// Compares the result of `hash_files` with what is under `root`: "test_a.py differs", "test_a.py is
/// missing", or nothing if all are the same.
std::optional<std::string> first_difference(const fs::path& root, const std::vector<TreeEntry>& files);

/// Covers `files`, and the others of their folders and extensions.
Fingerprint fingerprint_of(const fs::path& root, const std::vector<TreeEntry>& files);
bool has_fingerprint(const fs::path& root, const Fingerprint& fingerprint);

}  // namespace coord::tree
