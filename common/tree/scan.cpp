#include "common/tree/scan.hpp"

#include <algorithm>
#include <set>

#include "common/base/error.hpp"
#include "common/tree/git.hpp"
#include "common/tree/kinds.hpp"
#include "common/tree/walk.hpp"

namespace coord::tree {
namespace {

std::optional<fs::path> repository_of(fs::path folder) {
  for (std::error_code error; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) return std::nullopt;
  }
  return folder;
}

/// The rules that the repository holds above `folder`. If they ignore the folder itself, it is no part of
/// that repository, and they do not count.
Surroundings surroundings_in(const fs::path& repository, const fs::path& folder) {
  Surroundings around;
  around.rules.add_file(repository / ".git/info/exclude", "");
  for (const fs::path& name : folder.lexically_relative(repository)) {
    if (name == ".") break;
    around.rules.add_file(repository / around.prefix / ".gitignore", around.prefix);
    if (around.rules.ignores(around.prefix + name.string(), EntryKind::folder)) return {};
    around.prefix += name.string() + "/";
  }
  return around;
}

/// Ignore rules do not apply to `more`.
void add_files(const fs::path& folder, const Strings& more, const std::vector<fs::path>& left_out,
               std::set<std::string>& paths) {
  for (const std::string& path : more) {
    if (paths.contains(path)) continue;
    const fs::path file = folder / path;
    const auto holds_file = [&](const fs::path& other) {
      return (file.string() + "/").starts_with(other.string() + "/");
    };
    std::error_code error;
    const bool behind_link = fs::canonical(file.parent_path(), error) != file.parent_path();
    if (!behind_link && std::ranges::none_of(left_out, holds_file)) paths.insert(path);
  }
}

}  // namespace

Scan scan(const fs::path& folder, const ScanRules& rules) {
  std::error_code error;
  const fs::path top = fs::canonical(folder, error);
  if (error) throw Error("cannot read {}: {}", folder.string(), error.message());

  const auto repository = repository_of(top);
  Surroundings around = repository ? surroundings_in(*repository, top) : Surroundings{};
  for (const fs::path& path : rules.left_out) {
    const fs::path real = fs::canonical(path, error);
    if (real.string().starts_with(top.string() + "/")) around.left_out.push_back(real);
  }

  std::set<std::string> paths;
  if (repository) add_files(top, tracked_files(top), around.left_out, paths);
  add_files(top, rules.wanted, around.left_out, paths);
  Scan found;
  for (const std::string& path : walk(top, around).files) {
    if (paths.contains(path)) continue;
    // A link travels as a link, without what it points to.
    if (!fs::is_symlink(top / path, error) && holds_secrets(top / path)) {
      found.withheld.push_back(path);
    } else {
      paths.insert(path);
    }
  }
  std::ranges::sort(found.withheld);
  for (const std::string& path : paths) {
    if (auto entry = read_entry(top, path)) found.entries.push_back(std::move(*entry));
  }
  return found;
}

}  // namespace coord::tree
