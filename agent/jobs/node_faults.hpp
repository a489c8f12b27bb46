#pragma once

#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/model/test.hpp"

namespace coord::jobs {

/// What keeps any worker from starting on this machine.
std::optional<std::string> node_fault();

/// What is wrong with this machine, if that and not the test may be behind a failure: no room in the file
/// system of the run's `scratch` folder, or too low a limit of open files. A test that uses up what a sound
/// machine has is left to fail, since it would do the same on every other.
std::optional<std::string> node_fault_behind(const Result& failure, const fs::path& scratch);

}  // namespace coord::jobs
