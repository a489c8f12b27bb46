#pragma once

#include <string>
#include <string_view>

namespace coord {

/// The test spec that chooses a Catch2 test. It may choose more, since Catch2 ignores case and has no escape
/// for a star at either end.
std::string catch2_spec(std::string_view name);

/// A name as an id has it: with `\x1B` for a control character, as in Catch2's own reports.
std::string catch2_escaped(std::string_view name);
/// Turns every `\x1B` into its byte, even where the name had these four characters.
std::string catch2_unescaped(std::string_view name);

}  // namespace coord
