#include "common/tree/checkout.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <set>
#include <thread>

#include <sys/stat.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/tree/file_kinds.hpp"
#include "common/tree/git.hpp"
#include "common/tree/walk.hpp"

namespace coord::tree {
namespace {

// A folder that is no repository may be a home, or hold a data set.
constexpr std::size_t most_loose_files = 50'000;
constexpr std::uint64_t most_data_bytes = std::uint64_t{128} << 20U;

constexpr std::string_view by_size = "size ";
constexpr std::string_view by_stamp = "stamp ";
constexpr std::string_view by_target = "link ";

using Roles = std::map<std::string, FileRole>;

Seconds written_at(const struct stat& status) {
  return Seconds(static_cast<double>(status.st_mtim.tv_sec) +
                 static_cast<double>(status.st_mtim.tv_nsec) / 1e9);
}

/// A digest of the same sort as `like`. Nothing, with `errno` set, if the file cannot be read.
std::optional<std::string> digest_like(std::string_view like, const fs::path& file) {
  if (like.starts_with(by_target)) {
    std::error_code error;
    const fs::path target = fs::read_symlink(file, error);
    errno = error.value();
    return error ? std::nullopt : std::optional(std::string(by_target) + target.string());
  }
  if (!like.starts_with(by_size) && !like.starts_with(by_stamp)) return file_digest(file);
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0) return std::nullopt;
  return like.starts_with(by_size) ? fmt::format("{}{}", by_size, status.st_size)
                                   : fmt::format("{}{} {}", by_stamp, status.st_size, status.st_mtim.tv_sec);
}

/// Replaces each digest with a true one of its sort, and drops the files that cannot be read.
void fill_digests(const fs::path& folder, std::vector<TreeEntry>& files) {
  // More threads than cores still pay, since a network file system makes each one wait.
  constexpr std::size_t most_threads = 8;
  constexpr std::size_t files_per_thread = 100;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t at = next++; at < files.size(); at = next++) {
      TreeEntry& file = files[at];
      auto digest = digest_like(file.digest, folder / file.path);
      // A link to a folder has no contents, but chooses among those that do.
      if (!digest && file.role == FileRole::tracked) digest = digest_like(by_target, folder / file.path);
      file.digest = digest.value_or("");
    }
  };
  {
    std::vector<std::jthread> helpers(std::min(most_threads - 1, files.size() / files_per_thread));
    for (std::jthread& helper : helpers) helper = std::jthread(work);
    work();
  }
  std::erase_if(files, [](const TreeEntry& file) { return file.digest.empty(); });
}

std::vector<TreeEntry> digests_like(std::string_view like, const fs::path& folder, const Strings& paths) {
  std::vector<TreeEntry> files;
  for (const std::string& path : paths) files.push_back({.path = path, .digest = std::string(like)});
  fill_digests(folder, files);
  return files;
}

Roles roles_in_repository(const fs::path& folder, const Strings& tracked) {
  Roles roles;
  for (const std::string& path : tracked) roles[path] = FileRole::tracked;
  for (const std::string& path : untracked_files(folder)) {
    if (!path.ends_with(".py") && !is_found_by_pytest(path)) continue;
    fs::path above = fs::path(path).parent_path();
    while (!above.empty() && !is_foreign_folder(folder / above)) above = above.parent_path();
    if (above.empty()) roles[path] = is_found_by_pytest(path) ? FileRole::code : FileRole::draft;
  }
  return roles;
}

Roles roles_by_name(const fs::path& folder, const Listing& listing) {
  Roles roles;
  for (const std::string& path : listing.files) {
    const fs::path file = folder / path;
    std::error_code ignored;
    if (path.ends_with(".py") || is_found_by_pytest(path)) {
      roles[path] = FileRole::code;
    } else if (fs::file_size(file, ignored) > 0 && !is_by_product(file) && !holds_secrets(file)) {
      roles[path] = FileRole::data;  // An empty file may be the log that a shell has opened for this run.
    }
  }
  return roles;
}

Checkout read(const fs::path& folder, const Strings& tracked, const Strings& test_files,
              const Strings& left_out) {
  Checkout checkout{.fingerprint = {.by_repository = !tracked.empty(), .left_out = left_out}};
  Roles roles;
  if (tracked.empty()) {
    Surroundings around{.own_files_only = true, .most_files = most_loose_files};
    for (const std::string& path : left_out) around.left_out.push_back(folder / path);
    const Listing listing = walk(folder, std::move(around));
    checkout.fingerprint.partial = listing.files.size() >= most_loose_files;
    roles = roles_by_name(folder, listing);
  } else {
    roles = roles_in_repository(folder, tracked);
  }
  for (const std::string& path : test_files) {
    const auto known = roles.find(path);
    const bool is_tracked = known != roles.end() && known->second == FileRole::tracked;
    if (!is_tracked && !is_compiled(folder / path)) roles[path] = FileRole::code;
  }
  for (const std::string& path : left_out) {
    roles.erase(path);
    roles.erase(roles.lower_bound(path + '/'), roles.lower_bound(path + static_cast<char>('/' + 1)));
  }

  std::uint64_t data_bytes = 0;
  for (const auto& [path, role] : roles) {
    std::error_code unreadable;
    const std::uint64_t size = role == FileRole::data ? fs::file_size(folder / path, unreadable) : 0;
    const bool affordable = size <= most_data_bytes - data_bytes;
    if (affordable) data_bytes += size;
    checkout.files.push_back({.path = path, .digest = std::string(affordable ? "" : by_size), .role = role});
  }
  fill_digests(folder, checkout.files);
  Digest all;
  for (const TreeEntry& file : checkout.files) all.add(file.path + '\0' + file.digest);
  checkout.fingerprint.digest = all.hex();
  return checkout;
}

}  // namespace

bool was_written_in(const Period& period, const fs::path& file) {
  struct stat status {};
  return ::stat(file.c_str(), &status) == 0 && written_at(status) >= period.from &&
         written_at(status) <= period.to;
}

Checkout read_checkout(const fs::path& folder, const Strings& test_files, const Strings& left_out) {
  return read(folder, tracked_files(folder), test_files, left_out);
}

Checkout read_checkout_like(const Fingerprint& other, const fs::path& folder) {
  return read(folder, other.by_repository ? tracked_files(folder) : Strings{}, {}, other.left_out);
}

void drop_outputs(Checkout& checkout, const fs::path& folder, const Period& period) {
  std::erase_if(checkout.files, [&](const TreeEntry& file) {
    if (file.role != FileRole::data) return false;
    std::error_code ignored;
    return was_written_in(period, folder / file.path) ||
           (period.to == never && !fs::exists(folder / file.path, ignored));
  });
}

Strings extra_files(const Checkout& wanted, const Checkout& found, const fs::path& folder,
                    const Period& generated) {
  if (wanted.fingerprint.partial) return {};
  std::set<std::string_view> paths;
  for (const TreeEntry& file : wanted.files) paths.insert(file.path);
  Strings extra;
  for (const TreeEntry& file : found.files) {
    if (paths.contains(file.path)) continue;
    if (file.role == FileRole::tracked ||
        (file.role == FileRole::code && !was_written_in(generated, folder / file.path))) {
      extra.push_back(file.path);
    }
  }
  return extra;
}

std::optional<std::string> describe_difference(const fs::path& folder, const std::vector<TreeEntry>& wanted,
                                               const std::vector<TreeEntry>& known) {
  std::map<std::string_view, std::string_view> digests;
  for (const TreeEntry& file : known) digests[file.path] = file.digest;
  Strings differences;
  for (const TreeEntry& file : wanted) {
    if (digests[file.path] == file.digest) continue;
    const auto digest = digest_like(file.digest, folder / file.path);
    if (digest == file.digest) continue;
    if (digest) {
      differences.push_back(file.path + " differs");
    } else if (errno != ENOENT) {
      differences.push_back(fmt::format("{} cannot be read: {}", file.path, errno_text()));
    } else if (file.role != FileRole::draft) {
      differences.push_back(file.path + " is missing");
    }
  }
  if (differences.empty()) return std::nullopt;
  if (differences.size() == 1) return differences.front();
  return fmt::format("{} (and {})", differences.front(), counted(differences.size() - 1, "more file"));
}

std::vector<TreeEntry> hash_files(const fs::path& folder, const Strings& paths) {
  return digests_like("", folder, paths);
}

std::vector<TreeEntry> stamp_files(const fs::path& folder, const Strings& paths) {
  return digests_like(by_stamp, folder, paths);
}

}  // namespace coord::tree
