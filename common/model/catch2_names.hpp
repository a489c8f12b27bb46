#pragma once

#include <string>
#include <string_view>

namespace coord {

/// The test spec that chooses a Catch2 test. It may choose more, since Catch2 ignores case and has no escape
/// for a star at either end.
std::string catch2_spec(std::string_view name);

}  // namespace coord
