#pragma once

#include <optional>
#include <string>

#include "coordinator/init/survey.hpp"

namespace coord::init {

/// A short, commented coord.toml. `python` is a program's name, or its path from the project's folder.
std::string config_template(const std::optional<std::string>& python, const std::optional<Survey>& survey);

/// The same for a CMake build folder.
std::string ctest_template(const std::string& root);

}  // namespace coord::init
