#include "agent/runners/ctest/cmake_regex.hpp"

#include <bitset>
#include <optional>

#include <regex.h>

namespace coord::runners {
namespace {

using Letters = std::bitset<256>;

bool is_among(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

std::string posix_letter(char letter) {
  return is_among("^$.[()|*+?{\\", letter) ? std::string{'\\', letter} : std::string{letter};
}

/// Removes what follows a `[` from `rest`, up to the `]`. A backslash is an ordinary letter there.
std::optional<Letters> pop_set(std::string_view& rest) {
  const bool negated = rest.starts_with('^');
  const std::size_t first = negated ? 1 : 0;
  const auto end = rest.find(']', first + 1);
  if (end == std::string_view::npos) return std::nullopt;
  Letters letters;
  for (std::size_t at = first; at < end; ++at) {
    const bool is_range = rest[at] == '-' && at > first && at + 1 < end;
    const auto from = static_cast<unsigned char>(rest[is_range ? at - 1 : at]);
    const auto to = static_cast<unsigned char>(rest[is_range ? ++at : at]);
    if (from > to) return std::nullopt;
    for (unsigned letter = from; letter <= to; ++letter) letters.set(letter);
  }
  rest.remove_prefix(end + 1);
  return negated ? ~letters : letters;
}

/// In rising order, no `[` comes before a `:`, `.` or `=`, and so none opens a class.
std::string posix_set(const Letters& letters) {
  std::string set = letters[']'] ? "]" : "";
  for (unsigned letter = 1; letter < letters.size(); ++letter) {
    if (letters[letter] && !is_among("]^-", static_cast<char>(letter))) set += static_cast<char>(letter);
  }
  if (set.empty() && letters['^']) return letters['-'] ? "[-^]" : "\\^";
  return "[" + set + (letters['^'] ? "^" : "") + (letters['-'] ? "-" : "") + "]";
}

/// CMake has no braces, no classes and no escapes with a meaning.
std::optional<std::string> posix_expression(std::string_view rest) {
  std::string posix;
  int depth = 0;
  for (bool may_repeat = false; !rest.empty();) {
    const char letter = rest.front();
    rest.remove_prefix(1);
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (depth < 0 || (is_among("*+?", letter) && !may_repeat) || (letter == '\\' && rest.empty()))
      return std::nullopt;
    may_repeat = !is_among("*+?(|^$", letter);
    if (letter == '[') {
      const auto letters = pop_set(rest);
      if (!letters) return std::nullopt;
      posix += posix_set(*letters);
    } else if (letter == '\\') {
      posix += posix_letter(rest.front());
      rest.remove_prefix(1);
    } else {
      // To glibc, a `^` or `$` inside an expression also matches beside a line break.
      posix += letter == '^' ? "\\`" : letter == '$' ? "\\'" : letter == '{' ? "\\{" : std::string{letter};
    }
  }
  return posix;
}

}  // namespace

bool cmake_regex_finds(std::string_view expression, const std::string& text) {
  const auto posix = posix_expression(expression);
  regex_t regex{};
  // Anchored, the search is one pass over the text, and not one for each place where it might start.
  if (!posix || ::regcomp(&regex, ("^.*(" + *posix + ")").c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    return false;
  const bool found = ::regexec(&regex, text.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&regex);
  return found;
}

}  // namespace coord::runners
