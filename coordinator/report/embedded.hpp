#pragma once

#include <string_view>

namespace coord::report {

/// The contents of a file in page/ or scripts/.
std::string_view embedded_file(std::string_view name);

}  // namespace coord::report
