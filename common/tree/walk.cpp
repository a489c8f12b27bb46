#include "common/tree/walk.hpp"

#include <algorithm>
#include <array>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/tree/file_kinds.hpp"

namespace coord::tree {
namespace {

bool is_never_listed(const fs::path& name) {
  return name == ".git" || name == ".coord" || name == "__pycache__";
}

/// `base` is empty or ends in a slash.
void list_folder(const fs::path& top, const std::string& base, Surroundings& around, Listing& listing) {
  const fs::path folder = top / base;
  if (!around.own_files_only || ::access((folder / ".gitignore").c_str(), R_OK) == 0)
    around.rules.add_file(folder / ".gitignore", around.prefix + base);
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path name = entry->path().filename();
    if (is_never_listed(name) || std::ranges::count(around.left_out, entry->path()) != 0) continue;
    std::error_code gone;
    const bool is_folder = fs::is_directory(entry->symlink_status(gone));
    const std::string path = base + name.string();
    if (around.rules.ignores(around.prefix + path, is_folder ? EntryKind::folder : EntryKind::file)) continue;
    if (is_folder && around.own_files_only && is_foreign_folder(entry->path())) continue;
    (is_folder ? listing.folders : listing.files).push_back(path);
  }
  if (error && !around.own_files_only) {
    throw Error("cannot read {}: {}. Make it readable, or add it to .gitignore", folder.string(),
                error.message());
  }
}

}  // namespace

Listing walk(const fs::path& folder, Surroundings surroundings) {
  Listing listing;
  list_folder(folder, "", surroundings, listing);
  for (std::size_t next = 0; next < listing.folders.size() && listing.files.size() < surroundings.most_files;
       ++next) {
    list_folder(folder, listing.folders[next] + "/", surroundings, listing);
  }
  return listing;
}

std::optional<TreeEntry> read_entry(const fs::path& folder, const std::string& path) {
  const fs::path file = folder / path;
  struct stat status {};
  if (::lstat(file.c_str(), &status) != 0) return std::nullopt;
  if (S_ISLNK(status.st_mode)) {
    std::error_code error;
    const fs::path target = fs::read_symlink(file, error);
    return error ? std::nullopt : std::optional(TreeEntry{.path = path, .link = target.string()});
  }
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  const auto digest = file_digest(file);
  if (!digest) {
    throw Error("cannot read {}: {}. Make it readable, or add it to .gitignore", file.string(), errno_text());
  }
  return TreeEntry{.path = path,
                   .digest = *digest,
                   .mode = status.st_mode & 0777U,
                   .size = static_cast<std::uint64_t>(status.st_size)};
}

std::optional<std::string> file_digest(const fs::path& file) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const Fd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!input || ::fstat(input.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) {
    errno = EINVAL;
    return std::nullopt;
  }
  Digest digest;
  std::array<char, 65536> buffer;
  while (const ssize_t count = ::read(input.get(), buffer.data(), buffer.size())) {
    if (count < 0) return std::nullopt;
    digest.add({buffer.data(), static_cast<std::size_t>(count)});
  }
  return digest.hex();
}

}  // namespace coord::tree
