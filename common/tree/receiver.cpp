#include "common/tree/receiver.hpp"

#include <algorithm>
#include <set>

#include <unistd.h>

#include "common/base/error.hpp"
#include "common/tree/walk.hpp"

namespace coord::tree {
namespace {

bool is_plain_path(std::string_view path) {
  const std::string framed = fmt::format("/{}/", path);
  return stays_inside(path) && !contains(framed, "//") && !contains(framed, "/./");
}

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::vector<TreeEntry> checked(std::vector<TreeEntry> entries, const CacheLimits& limits) {
  std::set<std::string_view> paths;
  std::uint64_t bytes = 0;
  for (const TreeEntry& entry : entries) {
    if (!is_plain_path(entry.path) || !paths.insert(entry.path).second ||
        (entry.link.empty() && !is_digest(entry.digest))) {
      throw Error("refused to sync '{}': not a file inside the suite", printable(entry.path));
    }
    if (entry.size > limits.bytes - bytes) {
      throw Error("the suite is larger than the {} that --sync keeps. Add large files to .gitignore",
                  format_bytes(limits.bytes));
    }
    bytes += entry.size;
  }
  for (const std::string_view path : paths) {
    const auto inside = paths.lower_bound(fmt::format("{}/", path));
    if (inside != paths.end() && inside->starts_with(fmt::format("{}/", path))) {
      throw Error("refused to sync '{}': '{}' is not a folder", printable(*inside), printable(path));
    }
  }
  return entries;
}

/// The copy keeps the name of the suite's folder, which pytest uses as a package's name.
fs::path copy_name(std::string_view suite) {
  const std::string_view name = suite.substr(suite.rfind('/') + 1);
  return is_plain_path(name) ? name : "suite";
}

/// Makes every step to `path` a real folder, so that no write follows a link.
void make_way(const fs::path& top, const fs::path& path) {
  fs::path folder = top;
  for (const fs::path& name : path.parent_path()) {
    folder /= name;
    if (fs::is_directory(fs::symlink_status(folder))) continue;
    fs::remove(folder);
    fs::create_directory(folder);
  }
}

std::optional<TreeEntry> readable_entry(const fs::path& folder, const std::string& path) {
  return ::access((folder / path).c_str(), R_OK) != 0 && errno == EACCES ? std::nullopt
                                                                         : read_entry(folder, path);
}

std::uint64_t bytes_under(const fs::path& folder) {
  std::uint64_t bytes = 0;
  std::error_code error;
  const auto options = fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, options, error), end; entry != end;
       entry.increment(error)) {
    if (!entry->is_symlink(error) && entry->is_regular_file(error)) bytes += entry->file_size(error);
  }
  return bytes;
}

/// Runs `step`, and words a failure of the file system for the user.
template <class Step>
void with_plain_errors(const Step& step) {
  try {
    step();
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot sync {}: {}", error.path1().string(), error.code().message());
  }
}

}  // namespace

Receiver::Receiver(const fs::path& cache, msg::Sync sync, const CacheLimits& limits)
    : entries_(checked(std::move(sync.entries), limits)),
      place_(cache, sync.suite),
      copy_(place_.folder() / "copy" / copy_name(sync.suite)),
      incoming_(place_.folder() / "incoming") {
  with_plain_errors([&] {
    remove_tree(incoming_);
    // What tests and builds leave in a copy counts too.
    std::uint64_t bytes = bytes_under(place_.folder());
    if (bytes > limits.bytes) {
      remove_tree(place_.folder());
      bytes = 0;
    }
    make_folders(incoming_);
    make_way(place_.folder(), copy_.lexically_relative(place_.folder()) / "");
    find_outdated();
    for (const auto& [digest, entry] : wanted_) bytes += entry.size;
    place_.make_room(bytes, limits);
  });
}

void Receiver::find_outdated() {
  std::map<std::string, std::string> at_hand;  // Paths by digest.
  std::set<std::string_view> paths;
  for (const TreeEntry& entry : entries_) {
    paths.insert(entry.path);
    make_way(copy_, entry.path);
    const auto present = readable_entry(copy_, entry.path);
    if (present) at_hand[present->digest] = entry.path;
    const bool same =
        present && present->link == entry.link &&
        (!entry.link.empty() || (present->digest == entry.digest && present->mode == entry.mode));
    if (!same) outdated_.push_back(entry);
  }
  if (outdated_.empty()) return;

  for (const std::string& path : walk(copy_).files) {  // For files that were moved.
    if (paths.contains(path)) continue;
    if (const auto present = readable_entry(copy_, path)) at_hand[present->digest] = path;
  }
  for (const TreeEntry& entry : outdated_) {
    if (!entry.link.empty()) continue;
    if (const auto found = at_hand.find(entry.digest); found != at_hand.end()) {
      fs::copy_file(copy_ / found->second, incoming_ / entry.digest, fs::copy_options::skip_existing);
    } else {
      wanted_.emplace(entry.digest, entry);
    }
  }
}

msg::Want Receiver::want() const {
  msg::Want want;
  for (const auto& [digest, entry] : wanted_) want.digests.push_back(digest);
  return want;
}

void Receiver::add(const msg::Blob& blob) {
  const auto wanted = wanted_.find(blob.digest);
  if (wanted == wanted_.end() || (arrival_ && arrival_->expected_digest != blob.digest)) {
    throw Error("the coordinator sent contents that were not asked for");
  }
  const TreeEntry& entry = wanted->second;
  Arrival& arrival = arrival_ ? *arrival_ : arrival_.emplace(incoming_ / blob.digest, blob.digest);
  arrival.bytes += blob.bytes.size();
  arrival.digest.add(blob.bytes);
  if (arrival.bytes > entry.size || (blob.last && arrival.digest.hex() != blob.digest)) {
    throw Error("{} changed while it was being sent. Run again, or add it to .gitignore",
                printable(entry.path));
  }
  arrival.file.write(blob.bytes);
  if (!blob.last) return;
  arrival.file.commit();
  arrival_.reset();
  wanted_.erase(wanted);
}

fs::path Receiver::finish() {
  if (!wanted_.empty()) throw Error("{} never arrived", printable(wanted_.begin()->second.path));
  with_plain_errors([&] {
    remove_withdrawn();
    for (const TreeEntry& entry : outdated_) install(entry);
    outdated_.clear();
    remove_strangers();
    remove_tree(incoming_);
  });
  return copy_;
}

void Receiver::install(const TreeEntry& entry) const {
  make_way(copy_, entry.path);
  const fs::path file = copy_ / entry.path;
  std::error_code absent;
  const fs::file_time_type before = fs::last_write_time(file, absent);
  remove_tree(file);
  if (!entry.link.empty()) {
    fs::create_symlink(entry.link, file);
    return;
  }
  fs::copy_file(incoming_ / entry.digest, file);
  // Python trusts its byte code for as long as a file has the same size and the same whole second.
  if (!absent)
    fs::last_write_time(file, std::max(fs::last_write_time(file), before + std::chrono::seconds(1)));
  fs::permissions(file, fs::perms{entry.mode & 0777U});
}

/// A file that was sent once and is no longer goes even if it is ignored: it may be a test.
void Receiver::remove_withdrawn() const {
  const fs::path record = place_.folder() / "sent";
  std::set<std::string> paths;
  for (const TreeEntry& entry : entries_) paths.insert(entry.path);
  const fs::path top = fs::canonical(copy_);
  for (const std::string& path : split(try_read_file(record).value_or(""), '\0')) {
    if (paths.contains(path) || !is_plain_path(path)) continue;
    const fs::path file = top / path;
    std::error_code ignored;
    const bool behind_link = fs::canonical(file.parent_path(), ignored) != file.parent_path();
    if (!behind_link) ::unlink(file.c_str());
  }
  write_file(record, join({paths.begin(), paths.end()}, std::string_view("\0", 1)));
}

/// Ignored files stay, as they do in a checkout, so that a build need not start afresh.
void Receiver::remove_strangers() const {
  std::set<std::string_view> paths;
  for (const TreeEntry& entry : entries_) paths.insert(entry.path);
  const Listing listing = walk(copy_);
  for (const std::string& path : listing.files) {
    if (!paths.contains(path)) fs::remove(copy_ / path);
  }
  for (const std::string& folder : listing.folders) {
    const auto inside = paths.lower_bound(folder + "/");
    const bool in_use = inside != paths.end() && inside->starts_with(folder + "/");
    // Even an empty folder can be imported.
    if (!in_use && fs::exists(copy_ / folder)) remove_tree(copy_ / folder);
  }
}

}  // namespace coord::tree
