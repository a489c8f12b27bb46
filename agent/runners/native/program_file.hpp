#pragma once

#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

/// What the file of a compiled program tells about it. All throw an `Error` if it cannot be read.
namespace coord::runners {

using Marks = std::initializer_list<std::string_view>;

inline constexpr std::size_t whole_file = std::numeric_limits<std::size_t>::max();

/// Whether one of `marks` is among the file's first `limit` bytes, other than right behind `unless_after`.
bool file_holds(const fs::path& path, Marks marks, std::size_t limit = whole_file,
                std::string_view unless_after = {});
/// The same for the program and the shared libraries that it needs.
bool program_holds(const fs::path& program, Marks marks);

/// As `TestProgram::end_check`, for what the compiler has added.
std::optional<std::string> instrumentation_of(const fs::path& program);

}  // namespace coord::runners
