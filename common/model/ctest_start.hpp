#pragma once

#include <optional>
#include <string>

#include "common/model/job_start.hpp"

namespace coord {

/// A text of the test, for a machine on which the suite's root is `root`. CTest's paths are absolute.
std::string ctest_text(const CtestTest& test, const fs::path& root, const std::string& text);

/// The first entry of `ENVIRONMENT_MODIFICATION` that CTest would refuse.
std::optional<std::string> bad_modification(const CtestTest& test);

/// Gives `start` the test's folder and variables, and returns its command.
Strings start_ctest(const CtestTest& test, const JobPlace& place, JobStart& start);

}  // namespace coord
