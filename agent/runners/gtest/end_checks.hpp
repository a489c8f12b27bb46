#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"

namespace coord::runners {

/// The `TestProgram::end_check` of a GoogleTest program. GoogleTest has no way to ask, so this reads the
/// program's type information, and what it printed when it `listed` its tests.
std::optional<std::string> end_check_of(const fs::path& program, std::string_view listed);

/// False only if its symbols show that no fixture has a `TearDownTestSuite` of its own.
bool may_have_suite_tear_down(const fs::path& program);

}  // namespace coord::runners
