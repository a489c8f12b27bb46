#include "common/model/version.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "common/base/text.hpp"

namespace coord {
namespace {

using Release = std::vector<std::uint64_t>;

struct Clause {
  std::string_view relation;
  Release release;
  bool prefix = false;
};

/// Removes the leading "1.2.3" from `text`.
Release pop_release(std::string_view& text) {
  Release release;
  for (std::size_t dot = 0; dot == 0 || text.starts_with('.'); dot = 1) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data() + dot, text.data() + text.size(), number);
    if (error != std::errc{}) break;
    release.push_back(number);
    text.remove_prefix(end - text.data());
  }
  return release;
}

std::optional<Clause> parse_clause(std::string_view text) {
  constexpr std::array<std::string_view, 8> relations{">=", "<=", "==", "!=", "~=", ">", "<", ""};
  text = trim(text);
  if (text == "*") return Clause{.prefix = true};
  Clause clause{*std::ranges::find_if(relations, [&](auto relation) { return text.starts_with(relation); })};
  text = trim(text.substr(clause.relation.size()));
  clause.release = pop_release(text);
  clause.prefix = clause.relation.empty() || text == ".*";
  if (clause.release.empty() || !(text.empty() || text == ".*")) return std::nullopt;
  return clause;
}

bool meets(Release actual, Clause clause, Precision precision) {
  const std::size_t stated = clause.release.size();
  const bool cut = clause.prefix || precision == Precision::as_stated;
  actual.resize(cut ? stated : std::max(stated, actual.size()));
  clause.release.resize(actual.size());
  const Release& wanted = clause.release;
  if (clause.relation == ">=") return actual >= wanted;
  if (clause.relation == "<=") return actual <= wanted;
  if (clause.relation == ">") return actual > wanted;
  if (clause.relation == "<") return actual < wanted;
  if (clause.relation == "!=") return actual != wanted;
  if (clause.relation == "~=") {
    return actual >= wanted && std::equal(wanted.begin(), wanted.begin() + stated - 1, actual.begin());
  }
  return actual == wanted;
}

}  // namespace

bool is_version_constraint(std::string_view constraint) {
  const Strings clauses = split(constraint, ',');
  return !clauses.empty() &&
         std::ranges::all_of(clauses, [](const std::string& text) { return parse_clause(text).has_value(); });
}

bool satisfies(std::string_view version, std::string_view constraint, Precision precision) {
  if (version.starts_with('v')) version.remove_prefix(1);
  if (const auto epoch = version.find('!'); epoch != std::string_view::npos) version.remove_prefix(epoch + 1);
  const Release actual = pop_release(version);
  return std::ranges::all_of(split(constraint, ','), [&](const std::string& text) {
    const auto clause = parse_clause(text);
    return clause && (!actual.empty() || clause->release.empty()) && meets(actual, *clause, precision);
  });
}

}  // namespace coord
