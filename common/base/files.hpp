#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/fd.hpp"

namespace coord {

namespace fs = std::filesystem;

/// Nothing that coord reads whole is larger. A limit also holds for a pipe or a device, which has no size.
inline constexpr std::size_t largest_input_bytes = std::size_t{1} << 30U;
/// For what people write by hand.
inline constexpr std::size_t largest_setting_bytes = std::size_t{16} << 20U;

/// The file's bytes. Throws an `Error` that names the file.
std::string read_file(const fs::path& path, std::size_t limit = largest_input_bytes);
/// Nothing, with `errno` set, if it cannot be read.
std::optional<std::string> try_read_file(const fs::path& path, std::size_t limit = largest_input_bytes);

std::string without_byte_order_mark(std::string bytes);
/// Drops a byte order mark. Throws an `Error` that names `path` and the line if the bytes are not UTF-8 text.
std::string as_text(std::string bytes, const fs::path& path);
/// `as_text` of a file that a person may have saved.
std::string read_text(const fs::path& path, std::size_t limit = largest_input_bytes);

/// Creates the folder and its parents. Throws an `Error` that names it.
void make_folders(const fs::path& path);

/// Whether `path` is relative and stays below the folder that it is joined to, links aside.
bool stays_inside(std::string_view path);

/// A file that appears under its name, whole, on `commit()` and not at all otherwise.
class AtomicFile {
 public:
  explicit AtomicFile(fs::path path, fs::perms mode = fs::perms{0666});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  /// Buffered.
  void write(std::string_view bytes);
  void commit();

 private:
  void flush();

  fs::path path_;
  fs::path temporary_;
  Fd fd_;
  std::string buffer_;
};

void write_file(const fs::path& path, std::string_view bytes, fs::perms mode = fs::perms{0666});

/// A private folder that is removed with its owner.
class TempFolder {
 public:
  /// Under `$TMPDIR`, or under /tmp where that path would be too long to hold a Unix socket.
  explicit TempFolder(std::string_view prefix = "coord");
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

/// The path of the running program.
fs::path own_executable();

}  // namespace coord
