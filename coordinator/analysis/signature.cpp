#include "coordinator/analysis/signature.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "coordinator/analysis/case_ref.hpp"
#include "coordinator/analysis/origin.hpp"

namespace coord::analysis {
namespace {

/// The last line that pytest marks with "E", which holds the exception of a failed import.
std::string last_marked_line(std::string_view text) {
  const auto at = text.rfind("\nE  ");
  return at == std::string_view::npos ? "" : std::string(trim(first_line(text.substr(at + 2))));
}

/// numpy starts its messages with a line break, which leaves "AssertionError:" alone on the first line.
std::string opening_of(std::string_view message) {
  constexpr std::size_t longest = 1000;
  message = trim(message).substr(0, longest);
  std::string line(trim(first_line(message)));
  const auto end = message.find('\n');
  if (!line.ends_with(':') || end == std::string_view::npos) return line;
  const std::string_view next = trim(first_line(message.substr(end + 1)));
  return next.empty() ? line : fmt::format("{} {}", line, next);
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

/// A number after one of these words names an error, where others measure something.
bool announces_code(std::string_view before) {
  constexpr std::array words{"status", "code", "errno", "error", "signal", "xid"};
  before = before.substr(0, before.find_last_not_of(" :=(-") + 1);
  const std::string word = to_lower(before.substr(before.find_last_of(" [(_") + 1));
  return std::ranges::find(words, word) != words.end();
}

/// Removes one word from the start of `text`. Dots between digits belong to it.
std::string_view pop_word(std::string_view& text) {
  std::size_t end = 1;
  while (end < text.size() && (is_in_word(text[end]) || (text[end] == '.' && is_digit(text[end - 1]) &&
                                                         end + 1 < text.size() && is_digit(text[end + 1]))))
    ++end;
  const std::string_view word = text.substr(0, end);
  text.remove_prefix(end);
  return word;
}

/// "#" stands for a number with its sign and unit, for a row of numbers, and for a temporary path. Digits
/// within a name, as in "conv2d", stay.
std::string without_numbers(std::string_view text) {
  constexpr std::array number_words{"nan", "inf", "bytes", "KiB", "MiB", "GiB", "KB", "MB", "GB"};
  std::string pattern;
  while (!text.empty()) {
    if (text.starts_with("/tmp/")) {
      text.remove_prefix(std::min(text.find_first_of(" '\""), text.size()));
      pattern += '#';
      continue;
    }
    if (!is_in_word(text.front())) {
      pattern += text.front();
      text.remove_prefix(1);
      continue;
    }
    const std::string_view word = pop_word(text);
    const bool is_number =
        is_digit(word.front()) || std::ranges::find(number_words, word) != number_words.end();
    if (!is_number || announces_code(pattern)) {
      pattern += word;
      continue;
    }
    const auto last = pattern.find_last_not_of(" ,+-");
    if (last != std::string::npos && pattern[last] == '#') {
      pattern.resize(last);
    } else if (pattern.ends_with('-')) {
      pattern.pop_back();
    }
    pattern += '#';
  }
  return pattern;
}

}  // namespace

std::string headline_of(const Result& result) {
  std::string line = opening_of(result.message);
  if (result.type == error_type::collection) {
    const std::string exception = last_marked_line(result.text);
    if (!exception.empty() && !contains(line, exception)) line = exception;
  }
  if (line.empty()) return result.type.empty() ? std::string(name_of(result.outcome)) : result.type;
  return is_failure(result) && !contains(line, result.type) ? result.type + ": " + line : line;
}

Signature signature_of(const Result& result, std::string_view file) {
  Signature signature{.headline = headline_of(result)};
  if (never_ran(result)) {
    signature.pattern = signature.headline;
    return signature;
  }
  // A subtest's or a fixture's name may stand before the exception.
  std::string_view exception = signature.headline;
  if (const auto at = exception.find(result.type + ": "); !result.type.empty() && at != std::string::npos)
    exception.remove_prefix(at);

  // A missing module is one cause, however many files import it.
  if (!contains(exception, "ModuleNotFoundError: ") && !contains(exception, "ImportError: "))
    signature.origin = origin_of(result, file);
  const bool shows_values = exception.starts_with("assert ") || contains(exception, ": assert ") ||
                            contains(exception, "with \"assert ") || result.type == "gtest.failure" ||
                            contains(exception, " with expansion: ");
  if (shows_values) {
    signature.pattern = signature.origin.empty() ? std::string(exception) : result.type;
  } else {
    signature.pattern = without_numbers(exception);
  }
  // These are worded by coord, alike for any file.
  const bool is_generic = result.type == error_type::crash || result.type == error_type::timeout ||
                          result.type == error_type::exit || result.type == "ctest.failure";
  if (is_generic && signature.origin.empty()) signature.origin = file;
  return signature;
}

}  // namespace coord::analysis
