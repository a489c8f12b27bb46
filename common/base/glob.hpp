#pragma once

#include <string_view>

namespace coord {

/// Matches a relative path. `*`, `?` and `[a-z]` stay within one name; `**` stands for any number of folders.
bool glob_matches(std::string_view pattern, std::string_view path);

/// Matches text in which `*`, any run of characters, is the only wildcard.
bool wildcard_matches(std::string_view pattern, std::string_view text);

}  // namespace coord
