#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace coord::init {

/// What pytest finds in a project.
struct Survey {
  std::size_t files = 0;
  Strings broken;
};

/// Collects the tests of the current folder, and writes nothing there. Throws an `Error` if pytest cannot.
Survey survey_project(const std::string& python);

/// Reads the output of python/survey.py.
Survey parse_survey(std::string_view output);

}  // namespace coord::init
