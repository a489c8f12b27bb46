#pragma once

#include <string>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::suite {

/// The files under `root` that are new or changed since the checkout parted from `ref`, committed or not, in
/// order. If git cannot tell, a `ref` from an option or a variable throws an `Error` that starts with
/// `origin`. One from coord.toml only adds a warning: that file serves every checkout, and the order decides
/// no verdict.
Strings changed_files(const fs::path& root, const std::string& ref, const std::string& origin,
                      Strings& warnings);

}  // namespace coord::suite
