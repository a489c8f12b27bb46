#pragma once

#include <cstdint>
#include <string>

#include "common/base/fields.hpp"

namespace coord {

/// A file or a symbolic link of the suite.
struct TreeEntry {
  std::string path;
  std::string digest;  ///< Of a file's contents.
  std::string link;    ///< A link's target.
  std::uint32_t mode = 0;
  std::uint64_t size = 0;
  COORD_FIELDS(path, digest, link, mode, size)
};

}  // namespace coord
