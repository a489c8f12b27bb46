#include "agent/jobs/artifacts.hpp"

#include <algorithm>

#include <fcntl.h>

#include "common/base/glob.hpp"

namespace coord::jobs {
namespace {

/// The names of the pattern before its first wildcard.
std::string fixed_prefix(const std::string& pattern) {
  const auto wildcard = pattern.find_first_of("*?[");
  if (wildcard == std::string::npos) return pattern;
  const auto slash = pattern.rfind('/', wildcard);
  return slash == std::string::npos ? "" : pattern.substr(0, slash);
}

bool may_match_below(const std::string& pattern, const std::string& folder) {
  return contains(pattern, "**") || std::ranges::count(folder, '/') < std::ranges::count(pattern, '/');
}

}  // namespace

Artifacts::Artifacts(fs::path root, Strings patterns)
    : root_(std::move(root)), patterns_(std::move(patterns)), before_(look()) {}

Strings Artifacts::changed() const {
  Strings paths;
  for (const auto& [path, version] : look()) {
    const auto earlier = before_.find(path);
    if (earlier == before_.end() || earlier->second != version) paths.push_back(path);
  }
  return paths;
}

Artifacts::Versions Artifacts::look() const {
  Versions found;
  for (const std::string& written : patterns_) {
    const std::string pattern = fs::path(written).lexically_normal();
    const std::string prefix = fixed_prefix(pattern);
    std::error_code ignored;
    const bool names_folder = prefix == pattern && fs::is_directory(root_ / prefix, ignored);
    look_at(prefix, names_folder ? (fs::path(pattern) / "**").string() : pattern, found);
  }
  return found;
}

void Artifacts::look_at(const fs::path& path, const std::string& pattern, Versions& found) const {
  const fs::path whole = root_ / path;
  std::error_code error;
  // Links are not followed. The run's own folder may lie under the root, with the copies made so far.
  const fs::file_status status = fs::symlink_status(whole, error);
  if (fs::is_regular_file(status) && glob_matches(pattern, path.string())) {
    found[path] = {fs::last_write_time(whole, error), fs::file_size(whole, error)};
  }
  if (!fs::is_directory(status) || path.filename() == ".coord" || path.filename() == ".git") return;
  if (!path.empty() && !may_match_below(pattern, path)) return;
  for (fs::directory_iterator entry(whole, error), end; !error && entry != end; entry.increment(error)) {
    look_at(path / entry->path().filename(), pattern, found);
  }
}

bool send_file(AttemptPoller& poller, const fs::path& file, msg::FilePiece piece) {
  const Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd) return false;
  while (read_some(fd.get(), piece.bytes) == ReadStatus::data || piece.offset == 0) {
    poller.send(piece);
    if (piece.bytes.empty()) break;
    piece.offset += piece.bytes.size();
    piece.bytes.clear();
  }
  return true;
}

}  // namespace coord::jobs
