#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/launch.hpp"
#include "common/model/test.hpp"

namespace coord::runners {

/// A test of a GoogleTest program.
struct GtestCase {
  std::string suite;
  std::string name;

  std::string full_name() const { return suite + "." + name; }
  bool disabled() const;
  /// Its id is "file::Suite.Name". The class name starts with the file, since programs may share suite names.
  TestCase in(const std::string& file) const;
  /// An id may also be given as "file::Suite::Name", and covers the parameters after a slash.
  bool matches(const TestFilter& filter, const std::string& file) const;
  bool belongs_to(const Selection& selection, const std::string& file) const;
};

/// Reads what `--gtest_list_tests` prints, passing over the program's other output.
std::vector<GtestCase> parse_gtest_listing(std::string_view output);

}  // namespace coord::runners
