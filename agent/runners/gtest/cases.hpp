#pragma once

#include <string>

#include "common/base/text.hpp"
#include "common/model/test.hpp"

namespace coord::runners {

/// A test of a GoogleTest program. Its names are the program's bytes, which need not be UTF-8.
struct GtestCase {
  std::string suite;
  std::string name;

  std::string full_name() const { return suite + "." + name; }
  bool disabled() const;
  /// Its id is "file::Suite.Name". The class name starts with the file, since programs may share suite names.
  TestCase in(const std::string& file) const;
  /// All by which a filter may name it. Its own comes first.
  Strings ids_in(const std::string& file) const;
};

}  // namespace coord::runners
