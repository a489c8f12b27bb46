#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

namespace coord::init {

struct Import {
  std::string module;
  Seconds time{};
};

/// What pytest finds in a project.
struct Survey {
  std::size_t files = 0;
  Strings broken;
  std::vector<Import>
      slow;  ///< Packages from outside the project that are worth preloading, in order of import.
  std::vector<Import> late;  ///< As slow, but imported only after the project had changed the environment.
};

/// Collects the tests of the current folder, and writes nothing there. Throws an `Error` if pytest cannot.
Survey survey_project(const std::string& python);

/// Reads the output of python/survey.py.
Survey parse_survey(std::string_view output);

}  // namespace coord::init
