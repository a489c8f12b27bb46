#pragma once

#include "common/base/files.hpp"
#include "common/base/text.hpp"

/// Paths count from `folder`. There are none outside a repository, or where git is not installed.
namespace coord::tree {

/// With those of submodules.
Strings tracked_files(const fs::path& folder);
/// Those that are not ignored either.
Strings untracked_files(const fs::path& folder);

/// The commit that is checked out.
std::optional<std::string> head_commit(const fs::path& folder);

}  // namespace coord::tree
