#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace coord::report {

/// In zlib's format, then Base64.
std::string compressed(std::string_view text);
/// Nothing if `base64` is damaged, or holds more than `most_bytes`.
std::optional<std::string> uncompressed(std::string_view base64, std::size_t most_bytes);

}  // namespace coord::report
