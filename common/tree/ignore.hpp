#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"

namespace coord::tree {

enum class EntryKind { file, folder };

/// The rules of .gitignore files. All paths are relative to one top folder.
class IgnoreRules {
 public:
  /// Adds the rules of a file in the folder `base`, which is empty or ends in a slash. Later rules win.
  void add(std::string_view text, const std::string& base);
  /// The same, if there is such a file.
  void add_file(const fs::path& file, const std::string& base);

  /// Looks at the path alone: the caller does not enter ignored folders.
  bool ignores(std::string_view path, EntryKind kind) const;

 private:
  struct Rule {
    std::string base;
    std::string pattern;
    bool negated = false;
    bool folders_only = false;
    bool anchored = false;  ///< Matched against the path from `base`, not just the last name.
  };

  std::vector<Rule> rules_;
};

}  // namespace coord::tree
