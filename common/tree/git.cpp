#include "common/tree/git.hpp"

#include "common/base/child.hpp"
#include "common/base/error.hpp"

namespace coord::tree {
namespace {

Strings list_files(const fs::path& folder, const Strings& options) {
  Strings command{"git", "-C", folder.string(), "ls-files", "-z"};
  command.insert(command.end(), options.begin(), options.end());
  try {
    const Captured git = capture({.command = std::move(command)});
    Strings paths = git.ok() ? split(git.out, '\0') : Strings{};
    std::erase(paths, "");
    return paths;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Strings tracked_files(const fs::path& folder) { return list_files(folder, {"--recurse-submodules"}); }

Strings untracked_files(const fs::path& folder) {
  return list_files(folder, {"--others", "--exclude-standard"});
}

std::optional<std::string> head_commit(const fs::path& folder) {
  try {
    const Captured git =
        capture({.command = {"git", "-C", folder.string(), "rev-parse", "--verify", "HEAD"}});
    if (git.ok()) return std::string(trim(git.out));
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace coord::tree
