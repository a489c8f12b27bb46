#pragma once

#include <cstdint>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

namespace coord {

/// Why a file is part of a version of the suite, which decides how it is compared.
enum class FileRole {
  tracked,
  code,   ///< Not tracked, but a test file or one that tests find by themselves.
  draft,  ///< Python that a repository does not track. It counts only where both sides have it.
  data,   ///< Any other file, outside a repository. It counts until the run is seen to write it.
};
constexpr FileRole last_of(FileRole) { return FileRole::data; }

/// A file or a symbolic link of the suite.
struct TreeEntry {
  std::string path;
  std::string digest;  ///< Of a file's contents.
  std::string link;    ///< A link's target.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  FileRole role = FileRole::tracked;
  COORD_FIELDS(path, digest, link, mode, size, role)
};

/// Stands for a version of the suite's folder, however many files it has, and says how they were chosen.
struct Fingerprint {
  std::string digest;
  bool by_repository = false;
  bool partial = false;  ///< The folder has too many files to look at all.
  Strings left_out;
  COORD_FIELDS(digest, by_repository, partial, left_out)
};

}  // namespace coord
