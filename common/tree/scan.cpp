#include "common/tree/scan.hpp"

#include <algorithm>
#include <set>

#include "common/base/child.hpp"
#include "common/base/digest.hpp"
#include "common/base/error.hpp"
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

/// Ignore rules do not apply to tracked files, which only git knows.
Strings tracked_files(const fs::path& folder) {
  try {
    const Captured git =
        capture({.command = {"git", "-C", folder.string(), "ls-files", "-z", "--recurse-submodules"}});
    return git.ok() ? split(git.out, '\0') : Strings{};
  } catch (const Error&) {
    return {};  // git is not installed.
  }
}

void add_tracked_files(const fs::path& folder, const std::vector<fs::path>& left_out,
                       std::set<std::string>& paths) {
  for (const std::string& path : tracked_files(folder)) {
    if (path.empty() || paths.contains(path)) continue;
    const fs::path file = folder / path;
    const auto holds_file = [&](const fs::path& other) {
      return (file.string() + "/").starts_with(other.string() + "/");
    };
    std::error_code error;
    const bool behind_link = fs::canonical(file.parent_path(), error) != file.parent_path();
    if (!behind_link && std::ranges::none_of(left_out, holds_file)) paths.insert(path);
  }
}

std::string digest_of_kinds(const fs::path& root, const std::map<std::string, Strings>& extensions) {
  Strings paths;
  for (const auto& [folder, wanted] : extensions) {
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder, unreadable)) {
      if (std::ranges::count(wanted, entry.path().extension().string()) == 0) continue;
      paths.push_back(folder / entry.path().filename());
    }
  }
  std::ranges::sort(paths);
  Digest digest;
  for (const TreeEntry& file : hash_files(root, paths)) digest.add(file.path + '\0' + file.digest);
  return digest.hex();
}

}  // namespace

std::vector<TreeEntry> scan(const fs::path& folder, const std::vector<fs::path>& left_out) {
  std::error_code error;
  const fs::path top = fs::canonical(folder, error);
  if (error) throw Error("cannot read {}: {}", folder.string(), error.message());

  const auto repository = repository_of(top);
  Surroundings around = repository ? surroundings_in(*repository, top) : Surroundings{};
  for (const fs::path& path : left_out) {
    const fs::path real = fs::canonical(path, error);
    if (real.string().starts_with(top.string() + "/")) around.left_out.push_back(real);
  }

  const Strings files = walk(top, around).files;
  std::set<std::string> paths(files.begin(), files.end());
  if (repository) add_tracked_files(top, around.left_out, paths);

  std::vector<TreeEntry> entries;
  for (const std::string& path : paths) {
    if (auto entry = read_entry(top, path)) entries.push_back(std::move(*entry));
  }
  return entries;
}

std::vector<TreeEntry> hash_files(const fs::path& root, const Strings& paths) {
  std::vector<TreeEntry> files;
  for (const std::string& path : paths) {
    if (const auto digest = file_digest(root / path)) files.push_back({.path = path, .digest = *digest});
  }
  return files;
}

std::optional<std::string> first_difference(const fs::path& root, const std::vector<TreeEntry>& files) {
  for (const TreeEntry& file : files) {
    const auto digest = file_digest(root / file.path);
    if (digest == file.digest) continue;
    if (digest) return file.path + " differs";
    return errno == ENOENT ? file.path + " is missing"
                           : fmt::format("{} cannot be read: {}", file.path, errno_text());
  }
  return std::nullopt;
}

Fingerprint fingerprint_of(const fs::path& root, const std::vector<TreeEntry>& files) {
  Fingerprint fingerprint;
  for (const TreeEntry& file : files) {
    const fs::path path = file.path;
    Strings& extensions = fingerprint.extensions[path.parent_path()];
    if (std::ranges::count(extensions, path.extension().string()) == 0)
      extensions.push_back(path.extension());
  }
  fingerprint.digest = digest_of_kinds(root, fingerprint.extensions);
  return fingerprint;
}

bool has_fingerprint(const fs::path& root, const Fingerprint& fingerprint) {
  return digest_of_kinds(root, fingerprint.extensions) == fingerprint.digest;
}

}  // namespace coord::tree
