#pragma once

#include "common/base/files.hpp"

/// What a file or folder is, where no repository says whether it belongs to the suite.
namespace coord::tree {

/// Marks an output folder, and holds the id of the run that it belongs to.
inline constexpr const char* output_marker = ".coord-run";

/// Hidden folders, builds, environments, other repositories and the output of runs.
bool is_foreign_folder(const fs::path& folder);

/// Hidden files, logs, and compiled code, of which each machine may have its own.
bool is_by_product(const fs::path& file);
bool is_compiled(const fs::path& file);

/// Files of variables, logins and private keys.
bool holds_secrets(const fs::path& file);

/// Whether pytest reads a file of this name without being asked to.
bool is_found_by_pytest(const fs::path& file);

/// What decides how tests run, as opposed to what they read and write.
bool is_script_or_setting(const fs::path& file);

}  // namespace coord::tree
