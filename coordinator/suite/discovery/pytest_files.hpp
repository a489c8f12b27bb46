#pragma once

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::suite {

/// The test files and conftests that pytest would find under `paths`, whether git ignores them or not. All
/// count from `root`. This goes by pytest's settings alone, for use before any agent can ask pytest itself.
Strings pytest_files(const fs::path& root, const Strings& paths);

}  // namespace coord::suite
