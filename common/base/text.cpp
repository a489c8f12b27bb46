#include "common/base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <numeric>

#include <fmt/core.h>

#include "common/base/ci_markers.hpp"

namespace coord {
namespace {

constexpr char32_t replacement_character = 0xFFFD;

bool is_control(char32_t c) { return c < 0x20 || (c >= 0x7F && c < 0xA0); }

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return result;
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

Strings split(std::string_view text, char separator) {
  Strings parts;
  if (text.empty()) return parts;
  for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.emplace_back(text);
  return parts;
}

Strings split_lines(std::string_view text) {
  Strings lines = split(text, '\n');
  if (text.ends_with('\n')) lines.pop_back();
  for (std::string& line : lines) {
    if (line.ends_with('\r')) line.pop_back();
  }
  return lines;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::optional<std::int64_t> parse_integer(std::string_view text, int base) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string nearest_word(std::string_view word, const Strings& valid) {
  const std::string wanted = to_lower(word);
  const auto nearest = std::ranges::min_element(
      valid, {}, [&](const std::string& candidate) { return edit_distance(wanted, to_lower(candidate)); });
  return nearest == valid.end() ? "" : *nearest;
}

std::string shell_quote(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=:,./@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  if (printable(word) == without_ci_markers(word) && word.find_first_of("\t\n") == std::string_view::npos) {
    return "'" + replace_all(word, "'", R"('\'')") + "'";
  }
  std::string escaped = "$'";
  for (const unsigned char c : word) {
    escaped += is_plain(c) || c == ' ' ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return escaped + "'";
}

std::string shell_join(const Strings& words) {
  Strings quoted;
  quoted.reserve(words.size());
  for (const std::string& word : words) quoted.push_back(shell_quote(word));
  return join(quoted, " ");
}

char32_t pop_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const std::size_t following = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < following) return replacement_character;

  char32_t value = lead & (0x3FU >> following);
  for (const unsigned char byte : text.substr(0, following)) {
    if ((byte & 0xC0U) != 0x80) return replacement_character;
    value = value << 6U | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 4> least{0, 0x80, 0x800, 0x10000};
  const bool surrogate = value >= 0xD800 && value < 0xE000;
  if (value < least[following] || value > 0x10FFFF || surrogate) return replacement_character;
  text.remove_prefix(following);
  return value;
}

void append_utf8(std::string& out, char32_t code_point) {
  if (code_point < 0x80) return out.push_back(static_cast<char>(code_point));
  const unsigned following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  out.push_back(static_cast<char>(0xFF80U >> following | code_point >> (6 * following)));
  for (unsigned i = following; i-- > 0;)
    out.push_back(static_cast<char>(0x80U | (code_point >> (6 * i) & 0x3FU)));
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) append_utf8(result, pop_code_point(text));
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const char32_t c = pop_code_point(text);
    if (c == '\r' && text.starts_with('\n')) continue;
    if (is_control(c) && c != '\n' && c != '\t') {
      result += fmt::format("\\x{:02x}", static_cast<unsigned>(c));
    } else {
      append_utf8(result, c);
    }
  }
  return without_ci_markers(result);
}

std::string head_and_tail(std::string_view text, std::size_t limit) {
  if (text.size() <= limit) return std::string(text);
  const std::size_t half = limit / 2;
  return fmt::format("{}\n[... {} cut ...]\n{}", text.substr(0, half), format_bytes(text.size() - 2 * half),
                     text.substr(text.size() - half));
}

}  // namespace coord
