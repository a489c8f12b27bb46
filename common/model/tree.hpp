#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/base/fields.hpp"
#include "common/base/text.hpp"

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

/// Stands for all the files of some kinds, however many they are.
struct Fingerprint {
  std::map<std::string, Strings> extensions;  ///< By folder. Files in deeper folders do not count.
  std::string digest;
  COORD_FIELDS(extensions, digest)
};

}  // namespace coord
