#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/time.hpp"

/// What CMake and CTest keep in a build folder.
namespace coord::suite {

/// Whether the folder is meant for CTest. One that is its own source folder may well be meant for pytest.
bool is_ctest_folder(const fs::path& folder);
/// The one that the folder was configured with, if this machine has it.
std::string ctest_program(const fs::path& folder);
/// What CTest gives a test without a `TIMEOUT`.
Seconds ctest_default_timeout(const fs::path& folder);
/// The average times of CTest's own runs, by the name of the test.
std::map<std::string, Seconds> ctest_costs(const fs::path& folder);

}  // namespace coord::suite
