#pragma once

#include <string>
#include <vector>

#include "common/base/fields.hpp"

namespace coord {

enum class BaselineOutcome { passed, flaky, failed, skipped, not_run };
constexpr BaselineOutcome last_of(BaselineOutcome) { return BaselineOutcome::not_run; }

/// It holds no message, since another tool's report may have secrets in those.
struct BaselineCase {
  std::string name;  ///< As in JUnit: with its variant.
  BaselineOutcome outcome = BaselineOutcome::passed;
  std::string type;  ///< Of its failure, if that is known.
  COORD_FIELDS(name, outcome, type)
};

struct BaselineClass {
  std::string suite;  ///< "file" or "file@variant", if coord ran it.
  std::string classname;
  std::vector<BaselineCase> cases;
  COORD_FIELDS(suite, classname, cases)
};

/// What `--baseline` named. The journal keeps it, since the file may be gone when the run is resumed.
struct Baseline {
  std::string name;
  std::vector<BaselineClass> classes;
  bool run_has_all_files = false;  ///< No option leaves out a file below the run's paths.
  bool run_has_all_tests = false;  ///< Nothing on the command line leaves out a test of the run's files.
  bool has_file_of_suite = false;  ///< Whether or not the run has selected that file.
  COORD_FIELDS(name, classes, run_has_all_files, run_has_all_tests, has_file_of_suite)
};

}  // namespace coord
