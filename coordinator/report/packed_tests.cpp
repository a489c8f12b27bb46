#include "coordinator/report/packed_tests.hpp"

#include <algorithm>
#include <utility>

namespace coord::report {
namespace {

std::vector<std::string_view> words_of(std::string_view id) {
  const auto ends_word = [](char c) {
    return c == '_' || c == '-' || c == '/' || c == ':' || c == '.' || c == '[';
  };
  std::vector<std::string_view> words;
  while (!id.empty()) {
    const auto size = static_cast<std::size_t>(std::ranges::find_if(id, ends_word) - id.begin()) + 1;
    words.push_back(id.substr(0, size));
    id.remove_prefix(words.back().size());
  }
  return words;
}

}  // namespace

void PackedTests::add_id(std::string_view id) {
  std::vector<std::string_view> words = words_of(id);
  const auto shared = static_cast<std::size_t>(std::ranges::mismatch(words, previous_).in1 - words.begin());
  add_number(shared);
  add_number(words.size() - shared);
  for (std::size_t i = shared; i < words.size(); ++i) add_number(number_of(words[i]));
  previous_ = std::move(words);
}

void PackedTests::add_number(std::uint64_t number) {
  // JSON escapes none of '=' to '[' and ']' to '{'.
  constexpr std::uint64_t base = 31;
  for (; number >= base; number /= base) text_ += static_cast<char>('=' + number % base);
  text_ += static_cast<char>(']' + number);
}

std::string PackedTests::take() { return std::exchange(text_, {}); }

std::size_t PackedTests::number_of(std::string_view word) {
  const auto [place, is_new] = numbers_.try_emplace(word, words_.size());
  if (is_new) words_.push_back(word);
  return place->second;
}

}  // namespace coord::report
