#pragma once

#include <chrono>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace coord {

/// A length of time, or a moment counted from an origin that the owner of the clock chooses.
using Seconds = std::chrono::duration<double>;

inline constexpr Seconds never{std::numeric_limits<double>::infinity()};

Seconds monotonic_now();
Seconds unix_now();

/// Reads "250ms", "90s", "15m", "2h", "1h30m" or a bare number of seconds.
std::optional<Seconds> parse_duration(std::string_view text);

/// "0.25s", "12.3s", "4m05s" or "2h03m".
std::string format_duration(Seconds duration);

/// Formats a Unix time in UTC, by a `strftime` pattern.
std::string format_utc(Seconds unix_time, const char* pattern = "%Y-%m-%dT%H:%M:%S");

/// The timeout for `poll`: rounded up, never negative, and -1 for `never`.
int poll_timeout(Seconds wait);

}  // namespace coord
