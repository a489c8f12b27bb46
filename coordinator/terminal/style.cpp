#include "coordinator/terminal/style.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord::terminal {
namespace {

constexpr std::string_view end_color = "\x1b[0m";
constexpr std::string_view ellipsis = "...";

/// The length of the colour sequence that `text` starts with, or 0.
std::size_t color_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  const auto end = text.find_first_not_of("0123456789;:", 2);
  return end != std::string_view::npos && text[end] == 'm' ? end + 1 : 0;
}

std::string without_colors(std::string_view text) {
  std::string result;
  for (auto at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b')) {
    const std::size_t length = color_length(text.substr(at));
    result += text.substr(0, length == 0 ? at + 1 : at);
    text.remove_prefix(at + std::max<std::size_t>(length, 1));
  }
  return result.append(text);
}

/// Errs on the wide side: a line that is cut too early does no harm.
std::size_t columns_of(char32_t c) {
  using Range = std::pair<char32_t, char32_t>;
  constexpr std::array wide{Range{0x1100, 0x115F}, Range{0x2600, 0x27BF}, Range{0x2E80, 0xD7A3},
                            Range{0xF900, 0xFAFF}, Range{0xFE30, 0xFF60}, Range{0x1F000, 0x3FFFD}};
  if (c < wide.front().first) return 1;
  return std::ranges::any_of(wide, [c](Range range) { return c >= range.first && c <= range.second; }) ? 2
                                                                                                       : 1;
}

/// Removes the first character or colour sequence, and returns its width.
std::size_t pop_cell(std::string_view& line) {
  const std::size_t length = color_length(line);
  line.remove_prefix(length);
  return length > 0 ? 0 : columns_of(pop_code_point(line));
}

std::string_view head_of(std::string_view line, std::size_t columns) {
  std::size_t used = 0;
  for (std::string_view rest = line; !rest.empty();) {
    const std::size_t taken = line.size() - rest.size();
    used += pop_cell(rest);
    if (used > columns) return line.substr(0, taken);
  }
  return line;
}

std::string_view tail_of(std::string_view line, std::size_t columns) {
  for (std::size_t width = width_of(line); width > columns;) width -= pop_cell(line);
  return line;
}

}  // namespace

std::string Style::paint(Tone tone, std::string_view text) const {
  constexpr std::array codes{"", "32", "1;31", "33", "1", "2"};
  if (!color || tone == Tone::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}{}", codes.at(static_cast<std::size_t>(tone)), text, end_color);
}

std::string one_line(std::string_view text) {
  return replace_all(replace_all(printable(without_colors(text)), "\n", "\\n"), "\t", "\\t");
}

std::string with_margin(std::string_view margin, std::string_view text) {
  std::string result;
  for (const std::string& line : split_lines(printable(without_colors(text))))
    result.append(margin).append(line.empty() ? "" : " ").append(line).append("\n");
  return result;
}

std::size_t width_of(std::string_view line) {
  std::size_t width = 0;
  while (!line.empty()) width += pop_cell(line);
  return width;
}

std::string cut_end(std::string_view line, std::size_t columns) {
  if (width_of(line) <= columns) return std::string(line);
  const std::string_view mark = ellipsis.substr(0, columns);
  const std::string_view head = head_of(line, columns - mark.size());
  return fmt::format("{}{}{}", head, contains(head, "\x1b") ? end_color : "", mark);
}

std::string cut_middle(std::string_view line, std::size_t columns) {
  if (width_of(line) <= columns || columns <= ellipsis.size()) return cut_end(line, columns);
  const std::size_t room = columns - ellipsis.size();
  return fmt::format("{}{}{}", head_of(line, room / 2), ellipsis, tail_of(line, room - room / 2));
}

std::string pad_end(std::string_view line, std::size_t columns) {
  return std::string(line).append(columns - std::min(columns, width_of(line)), ' ');
}

std::string clock_text(Seconds time) {
  if (time >= Seconds(60)) return format_duration(time);
  return fmt::format("{}s", static_cast<int>(std::max(time.count(), 0.0)));
}

}  // namespace coord::terminal
