#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace coord::report {

/// Packs the page's tests into a text of numbers, about 20 bytes a test. page/data.js unpacks it.
class PackedTests {
 public:
  /// Adds how many words it starts with that the id before it did too, how many follow, and their numbers.
  /// The id must outlive this.
  void add_id(std::string_view id);
  /// In base 31, with other characters for the last digit, so that no separator is needed.
  void add_number(std::uint64_t number);

  /// What was added since the last call.
  std::string take();
  /// By their numbers. Each ends with its punctuation.
  const std::vector<std::string_view>& words() const { return words_; }

 private:
  std::size_t number_of(std::string_view word);

  std::string text_;
  std::vector<std::string_view> previous_;
  std::vector<std::string_view> words_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
};

}  // namespace coord::report
