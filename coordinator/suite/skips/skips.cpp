#include "coordinator/suite/skips/skips.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "coordinator/suite/config/when.hpp"

namespace coord::suite {

Applied apply_skips(const Plan& plan, const Job& job, const Site& site) {
  Applied applied{.selection = job.launch.selection};
  if (job.skips.empty()) return applied;
  const Facts facts = facts_of_job(job.launch, site);
  std::vector<TestFilter> wanted;
  bool wanted_whole = !plan.only_skipped;
  for (const std::uint32_t number : job.skips) {
    const Skip& skip = plan.skips.at(number);
    if (skip.quarantine) {
      // Wherever it runs: a collection may serve for tries on other machines.
      applied.selection.quarantines.push_back({number, *skip.filter});
      continue;
    }
    if (!holds(skip.when, {facts, site.devices, site.device})) continue;
    if (skip.inverted && skip.filter) {
      wanted.push_back(*skip.filter);
    } else if (skip.inverted) {
      wanted_whole = true;
    } else if (skip.filter) {
      applied.selection.skips.push_back({number, *skip.filter, skip.reason});
    } else if (!applied.skip_file) {
      applied.skip_file = skip.reason;
    }
  }
  if (!wanted_whole) {
    if (wanted.empty() && !job.launch.collects())
      applied.skip_file = "--only-skipped, and no skip of it holds here";
    applied.selection.any_of = std::move(wanted);
  }
  return applied;
}

void SkipTally::record(const Selection& selection, const std::vector<std::uint32_t>& matched) {
  for (const SkipFilter& skip : selection.skips) applied_.insert(skip.number);
  matched_.insert(matched.begin(), matched.end());
}

Strings SkipTally::warnings(const Plan& plan) const {
  std::map<std::string, Strings> by_origin;
  for (const std::uint32_t number : applied_) {
    const Skip& skip = plan.skips.at(number);
    if (!matched_.contains(number) && !skip.may_match_elsewhere)
      by_origin[skip.origin].push_back(describe_filter(*skip.filter));
  }
  Strings lines;
  for (const auto& [origin, skips] : by_origin) {
    lines.push_back(unmatched_skips_warning(origin, skips, "no test of this run"));
  }
  return lines;
}

std::string describe_filter(const TestFilter& filter) {
  Strings parts = filter.ids;
  for (const std::string& pattern : filter.patterns) {
    const std::string stated = pattern.starts_with("*::") ? pattern.substr(3) : pattern;
    if (std::ranges::count(parts, stated) == 0) parts.push_back(stated);
  }
  parts.insert(parts.end(), filter.names.begin(), filter.names.end());
  if (!filter.k.empty()) parts.push_back("-k " + shell_quote(filter.k));
  if (!filter.m.empty()) parts.push_back("-m " + shell_quote(filter.m));
  return join(parts, " ");
}

std::string unmatched_skips_warning(const std::string& origin, const Strings& skips,
                                    std::string_view missing) {
  constexpr std::size_t most_shown = 3;
  const Strings shown(skips.begin(), skips.begin() + std::min(skips.size(), most_shown));
  return fmt::format("{}: {} matched {}: {}{}", origin, counted(skips.size(), "skip"), missing,
                     join(shown, ", "), skips.size() > most_shown ? ", ..." : "");
}

std::string unmatched_quarantine_warning(const std::string& origin, const Strings& entries,
                                         std::string_view missing) {
  constexpr std::size_t longest = 4000;
  return fmt::format(
      "{}: {} matched {}: {}", origin,
      entries.size() == 1 ? "a quarantine entry" : fmt::format("{} quarantine entries", entries.size()),
      missing, head_and_tail(join(entries, ", "), longest));
}

}  // namespace coord::suite
