#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace coord::report {

/// Bytes of the page that one kind of text may take.
struct ByteBudget {
  std::size_t left = 0;
  std::size_t longest = 0;  ///< Of a longer text, the head and the tail are kept.

  /// False, taking nothing, if less is left.
  bool take(std::size_t bytes);
};

/// The page's messages, tracebacks and output. Tests refer to them by number, so each is stored once.
class PageTexts {
 public:
  static constexpr std::size_t empty = 0;
  static constexpr std::size_t left_out = 1;

  /// Its number, or `left_out` once the budget is spent.
  std::size_t add(std::string_view text, ByteBudget& budget);

  const std::deque<std::string>& all() const { return texts_; }

 private:
  std::deque<std::string> texts_{"", "[left out to keep this page small: see results.jsonl]"};
  std::unordered_map<std::string_view, std::size_t> numbers_;
};

}  // namespace coord::report
