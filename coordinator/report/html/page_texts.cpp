#include "coordinator/report/html/page_texts.hpp"

#include "common/base/text.hpp"

namespace coord::report {

bool ByteBudget::take(std::size_t bytes) {
  if (bytes > left) return false;
  left -= bytes;
  return true;
}

std::size_t PageTexts::add(std::string_view text, ByteBudget& budget) {
  if (text.empty()) return empty;
  std::string kept = head_and_tail(text, budget.longest);
  if (const auto known = numbers_.find(kept); known != numbers_.end()) return known->second;
  if (!budget.take(kept.size())) return left_out;
  const std::size_t number = texts_.size();
  numbers_.emplace(texts_.emplace_back(std::move(kept)), number);
  return number;
}

}  // namespace coord::report
