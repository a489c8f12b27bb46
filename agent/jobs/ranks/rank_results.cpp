#include "agent/jobs/ranks/rank_results.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"

namespace coord::jobs::ranks {
namespace {

bool is_like(const Result& one, const Result& other) {
  return one.outcome == other.outcome && one.type == other.type && one.message == other.message;
}

std::string list_ranks(Strings names) {
  constexpr std::size_t few = 4;
  // The shorter first, so that rank 2 comes before rank 10.
  std::ranges::sort(names, {}, [](const std::string& name) { return std::pair(name.size(), name); });
  const std::size_t others = names.size() - std::min(names.size(), few);
  names.resize(names.size() - others);
  return join(names, ", ") + (others > 0 ? fmt::format(" and {} more", others) : "");
}

}  // namespace

bool are_alike(const std::vector<RankResult>& results) {
  return std::ranges::all_of(
      results, [&](const RankResult& each) { return is_like(each.result, results.front().result); });
}

Result worst_of(const std::vector<RankResult>& results, std::size_t group) {
  const RankResult& worst =
      *std::ranges::max_element(results, {}, [](const RankResult& each) { return each.result.outcome; });
  Result merged = worst.result;
  if (group < 2) return merged;
  merged.out.clear();
  merged.err.clear();
  Strings names;
  for (const auto& [name, result] : results) {
    merged.duration = std::max(merged.duration, result.duration);
    merged.rerun = std::max(merged.rerun, result.rerun);
    if (merged.type.empty() && merged.outcome == result.outcome) merged.type = result.type;
    add_section(merged.out, name, result.out);
    add_section(merged.err, name, result.err);
    if (is_like(result, worst.result)) {
      names.push_back(name);
    } else if (is_red(result.outcome)) {
      add_section(merged.text, name + " failed too", result.text.empty() ? result.message : result.text);
    }
  }
  if (is_red(merged.outcome) || (merged.outcome != Outcome::passed && names.size() < group))
    merged.message.insert(0, list_ranks(std::move(names)) + ": ");
  return bounded(std::move(merged));
}

void add_section(std::string& text, const std::string& heading, const std::string& part) {
  if (part.empty()) return;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  text += fmt::format("---- {}\n{}", heading, part);
}

Result bounded(Result result) {
  for (std::string* text : {&result.message, &result.text, &result.out, &result.err}) {
    if (text->size() > limits::result_text_bytes)
      *text = valid_utf8(head_and_tail(*text, limits::result_text_bytes));
  }
  return result;
}

}  // namespace coord::jobs::ranks
