#include "common/base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/digest.hpp"
#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace coord {
namespace {

/// Frees each piece once it is copied.
std::string joined(Strings pieces) {
  std::size_t size = 0;
  for (const std::string& piece : pieces) size += piece.size();
  std::string bytes;
  bytes.reserve(size);
  for (std::string& piece : pieces) bytes += std::exchange(piece, {});
  return bytes;
}

}  // namespace

std::optional<std::string> try_read_file(const fs::path& path, std::size_t limit) try {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  if (struct stat status{}; ::fstat(file.get(), &status) == 0 && std::cmp_greater(status.st_size, limit)) {
    errno = EFBIG;
    return std::nullopt;
  }
  // One string would hold an endless stream twice over each time that it grows.
  constexpr std::size_t piece_bytes = std::size_t{1} << 20U;
  Strings pieces(1);
  for (std::size_t before = 0;;) {
    errno = 0;
    if (read_some(file.get(), pieces.back()) != ReadStatus::data) break;
    if (before + pieces.back().size() > limit) {
      errno = EFBIG;
      return std::nullopt;
    }
    if (pieces.back().size() < piece_bytes) continue;
    before += pieces.back().size();
    pieces.emplace_back();
  }
  if (errno != 0 && errno != EINTR) return std::nullopt;
  return pieces.size() == 1 ? std::move(pieces.front()) : joined(std::move(pieces));
} catch (const std::bad_alloc&) {
  errno = ENOMEM;
  return std::nullopt;
}

std::string read_file(const fs::path& path, std::size_t limit) {
  auto bytes = try_read_file(path, limit);
  if (bytes) return std::move(*bytes);
  if (errno == EFBIG) throw Error("cannot read {}: it is larger than {}", path.string(), format_bytes(limit));
  if (errno == ENOMEM) throw Error("cannot read {}: it is larger than the memory at hand", path.string());
  throw Error("cannot read {}: {}", path.string(), errno_text());
}

std::string without_byte_order_mark(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

std::string as_text(std::string bytes, const fs::path& path) {
  const std::string valid = valid_utf8(bytes);
  const auto end = std::min(std::ranges::mismatch(bytes, valid).in1, std::ranges::find(bytes, '\0'));
  if (end == bytes.end()) return without_byte_order_mark(std::move(bytes));
  throw Error("{}:{}: this is not UTF-8 text, but perhaps UTF-16 or Latin-1. Save the file as UTF-8",
              path.string(), 1 + std::count(bytes.begin(), end, '\n'));
}

std::string read_text(const fs::path& path, std::size_t limit) {
  return as_text(read_file(path, limit), path);
}

void make_folders(const fs::path& path) {
  std::error_code error;
  if (!path.empty()) fs::create_directories(path, error);
  if (error) throw Error("cannot create the folder {}: {}", path.string(), error.message());
}

bool stays_inside(std::string_view path) {
  if (path.empty() || path.starts_with('/') || path.find('\0') != std::string_view::npos) return false;
  return !contains(fmt::format("/{}/", path), "/../");
}

AtomicFile::AtomicFile(fs::path path, fs::perms mode)
    : path_(std::move(path)),
      temporary_(path_.parent_path() / fmt::format(".draft-{}", random_hex(6))),
      fd_(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, static_cast<mode_t>(mode))) {
  if (!fd_) throw Error("cannot write {}: {}", path_.string(), errno_text());
}

AtomicFile::~AtomicFile() {
  if (fd_) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= 256 * 1024) flush();
}

void AtomicFile::flush() {
  if (!write_all(fd_.get(), buffer_)) throw Error("cannot write {}: {}", path_.string(), errno_text());
  buffer_.clear();
}

void AtomicFile::commit() {
  flush();
  if (::rename(temporary_.c_str(), path_.c_str()) != 0) {
    throw Error("cannot write {}: {}", path_.string(), errno_text());
  }
  fd_.close();
}

void write_file(const fs::path& path, std::string_view bytes, fs::perms mode) {
  AtomicFile file(path, mode);
  file.write(bytes);
  file.commit();
}

TempFolder::TempFolder(std::string_view prefix) {
  const char* chosen = std::getenv("TMPDIR");
  const std::string_view parent = chosen != nullptr ? chosen : "";
  const bool usable = parent.starts_with('/') && parent.size() <= 40 && ::access(chosen, W_OK) == 0;
  std::string name = fmt::format("{}/{}-XXXXXX", usable ? parent : "/tmp", prefix);
  if (::mkdtemp(name.data()) == nullptr) {
    throw Error("cannot create the temporary folder {}: {}. Set TMPDIR to a writable folder", name,
                errno_text());
  }
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

}  // namespace coord
