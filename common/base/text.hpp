#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace coord {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::string_view first_line(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Empty pieces are kept, but an empty text has none.
Strings split(std::string_view text, char separator);
/// Splits at LF or CRLF. A final line break starts no further line.
Strings split_lines(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);

/// The whole text must be the number.
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);

/// "1 test", "2 tests".
std::string counted(std::size_t count, std::string_view noun);
/// "512 B", "1.5 MiB".
std::string format_bytes(std::uint64_t bytes);

/// The valid word that `word` most likely stands for; empty if there are none.
std::string nearest_word(std::string_view word, const Strings& valid);

/// Quotes for a POSIX shell, and only where needed. The result holds no control character.
std::string shell_quote(std::string_view word);
std::string shell_join(const Strings& words);

/// Removes the first character from `text`, which must not be empty. A broken byte reads as U+FFFD.
char32_t pop_code_point(std::string_view& text);
void append_utf8(std::string& out, char32_t code_point);
/// Replaces each byte that is not UTF-8 with U+FFFD.
std::string valid_utf8(std::string_view text);

/// Safe for a terminal or a CI log: control characters other than tab and line feed are spelled out, as in
/// `\x1b`, and the services' markers are broken.
std::string printable(std::string_view text);

/// A JSON string literal, with its quotes.
std::string json_quote(std::string_view text);

/// At most about `limit` bytes: the head and the tail, around a line that says how much was cut.
std::string head_and_tail(std::string_view text, std::size_t limit);

}  // namespace coord
