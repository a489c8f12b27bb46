#pragma once

#include <string>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::suite {

/// The files under `root` that are new or changed since the checkout parted from `ref`, committed or not, in
/// order. Throws an `Error` that starts with `origin` if git cannot tell.
Strings changed_files(const fs::path& root, const std::string& ref, const std::string& origin);

}  // namespace coord::suite
