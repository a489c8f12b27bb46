#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/model/test.hpp"

/// Reads the JUnit XML of coord and of other tools. docs/reports.md lists what is decided where they differ.
namespace coord::junit {

struct Case {
  TestCase test;                ///< Its id is "classname::name", or the name alone, and unique in the report.
  std::string file;             ///< Empty if unknown.
  Result result;                ///< Its texts are valid UTF-8, cut to `limits::result_text_bytes`.
  std::vector<Result> earlier;  ///< Red tries before it.
};

struct Suite {
  std::string name;  ///< A nested suite's follows its parent's, after a slash.
  std::string hostname;
  std::string timestamp;
  std::vector<Property> properties;
  std::vector<Case> cases;
  std::string out;
  std::string err;
};

/// Whatever failure a file tells of, even by a count alone, is a red case here.
struct Report {
  std::vector<Suite> suites;
};

/// Throws an `Error` that starts with `origin` if `xml` is not well-formed, or not JUnit.
Report parse_report(std::string xml, const std::string& origin);
Report read_report(const fs::path& path);

}  // namespace coord::junit
