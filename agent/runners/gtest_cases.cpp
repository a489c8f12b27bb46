#include "agent/runners/gtest_cases.hpp"

#include <algorithm>
#include <array>

#include "common/base/glob.hpp"
#include "common/model/expression.hpp"

namespace coord::runners {

bool GtestCase::disabled() const { return contains("/" + suite + "/" + name, "/DISABLED_"); }

TestCase GtestCase::in(const std::string& file) const {
  return {
      .id = file + "::" + full_name(), .classname = replace_all(file, "/", ".") + "." + suite, .name = name};
}

bool GtestCase::matches(const TestFilter& filter, const std::string& file) const {
  const std::string owner = file + "::" + suite;
  const std::string function = name.substr(0, name.find('/'));
  const std::array ids{
      file, owner, owner + "." + name, owner + "::" + name, owner + "." + function, owner + "::" + function};
  const auto is_id = [&](const std::string& id) { return std::ranges::count(ids, id) != 0; };
  const auto fits_id = [&](const std::string& pattern) {
    return std::ranges::any_of(ids, [&](const std::string& id) { return wildcard_matches(pattern, id); });
  };
  const auto is_keyword = [&](std::string_view word) {
    return contains(to_lower(owner + "." + name), to_lower(word));
  };
  const auto is_mark = [](std::string_view) { return false; };
  return filter.names.empty() && (filter.ids.empty() || std::ranges::any_of(filter.ids, is_id)) &&
         (filter.patterns.empty() || std::ranges::any_of(filter.patterns, fits_id)) &&
         evaluate_expression(filter.k, is_keyword).value_or(false) &&
         evaluate_expression(filter.m, is_mark).value_or(false);
}

bool GtestCase::belongs_to(const Selection& selection, const std::string& file) const {
  const auto holds = [&](const TestFilter& filter) { return matches(filter, file); };
  return std::ranges::all_of(selection.all_of, holds) && std::ranges::none_of(selection.none_of, holds) &&
         (!selection.any_of || std::ranges::any_of(*selection.any_of, holds));
}

std::vector<GtestCase> parse_gtest_listing(std::string_view output) {
  std::vector<GtestCase> cases;
  std::string suite;
  for (const std::string& line : split_lines(output)) {
    const std::string_view entry = std::string_view(line).substr(0, line.find("  # "));
    const std::string_view word = trim(entry);
    if (word.empty() || contains(word, " ")) continue;
    if (entry == word && word.ends_with('.')) {
      suite = word.substr(0, word.size() - 1);
    } else if (!suite.empty() && entry.starts_with("  ") && entry.substr(2) == word) {
      cases.push_back({suite, std::string(word)});
    }
  }
  return cases;
}

}  // namespace coord::runners
