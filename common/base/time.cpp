#include "common/base/time.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord {
namespace {

std::optional<double> unit_in_seconds(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (unit.empty() || unit == "s") return 1;
  if (unit == "m") return 60;
  if (unit == "h") return 3600;
  if (unit == "d") return 86400;
  return std::nullopt;
}

}  // namespace

Seconds monotonic_now() { return std::chrono::steady_clock::now().time_since_epoch(); }
Seconds unix_now() { return std::chrono::system_clock::now().time_since_epoch(); }

std::optional<Seconds> parse_duration(std::string_view text) {
  text = trim(text);
  if (text.empty()) return std::nullopt;
  double total = 0;
  while (!text.empty()) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
    if (error != std::errc{} || !std::isfinite(amount) || amount < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
    const auto unit = text.substr(0, text.find_first_of("0123456789"));
    const auto scale = unit_in_seconds(to_lower(trim(unit)));
    if (!scale) return std::nullopt;
    total += amount * *scale;
    text.remove_prefix(unit.size());
  }
  return Seconds(total);
}

std::string format_duration(Seconds duration) {
  const double seconds = std::clamp(duration.count(), 0.0, 1e12);
  if (seconds < 9.995) return fmt::format("{:.2f}s", seconds);
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole % 3600 / 60);
}

std::string format_utc(Seconds unix_time, const char* pattern) {
  const auto whole = static_cast<std::time_t>(unix_time.count());
  std::tm parts{};
  ::gmtime_r(&whole, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

int poll_timeout(Seconds wait) {
  if (wait == never) return -1;
  return static_cast<int>(std::clamp(std::ceil(wait.count() * 1000), 0.0, 1e9));
}

}  // namespace coord
