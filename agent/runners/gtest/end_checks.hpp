#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace coord::runners {

/// What a GoogleTest program may do after its last test that depends on the tests before, as in "has a global
/// tear-down". Only a signal stops a program early, and all that is then lost. GoogleTest has no way to ask,
/// so this reads the program's type information, and what it printed when it `listed` its tests.
std::optional<std::string> end_check_of(const fs::path& program, std::string_view listed);

}  // namespace coord::runners
