#pragma once

#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

/// What the file of a compiled program tells about it. All throw an `Error` if it cannot be read.
namespace coord::runners {

using Marks = std::initializer_list<std::string_view>;

/// Whether one of `marks` is among the file's first `limit` bytes.
bool file_holds(const fs::path& path, Marks marks,
                std::size_t limit = std::numeric_limits<std::size_t>::max());
/// The shared libraries that the program needs, if their symbols hold one of `marks`.
std::vector<fs::path> libraries_holding(const fs::path& program, Marks marks);
/// Whether the program or such a library holds one.
bool program_holds(const fs::path& program, Marks marks);
/// The names in the program's own symbol table, each ended by a zero byte. The code for GPUs that it may
/// carry has tables too, which do not count.
std::string symbol_names(const fs::path& program);

/// As `TestProgram::end_check`, for what the compiler has added.
std::optional<std::string> instrumentation_of(const fs::path& program);

}  // namespace coord::runners
