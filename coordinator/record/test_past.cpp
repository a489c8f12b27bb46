#include "coordinator/record/test_past.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include <fmt/core.h>

#include "common/base/text.hpp"

namespace coord {

std::string describe_run(const PastRun& run) {
  constexpr std::size_t commit_digits = 10;
  if (!run.unix_time) return "an undated run";
  const std::string date = format_utc(*run.unix_time, "%Y-%m-%d");
  return run.commit.empty() ? date : fmt::format("{} (commit {})", date, run.commit.substr(0, commit_digits));
}

std::string describe_past(const TestPast& past) {
  const PastTally& tally = past.tally;
  if (tally.runs == 0) return "no earlier run has it";
  if (tally.failed + tally.flaky == 0) return "it never failed in " + counted(tally.runs, "earlier run");
  Strings parts;
  if (past.failing_since) {
    parts.push_back(
        fmt::format("failing since {}{}", describe_run(*past.failing_since),
                    past.failing_runs > 1 ? fmt::format(", {} runs in a row", past.failing_runs) : ""));
    if (past.last_passed) parts.push_back("last passed: " + describe_run(*past.last_passed));
  }
  if (past.flaky_since) parts.push_back("flaky since " + describe_run(*past.flaky_since));
  if (parts.empty() && past.last_failed) parts.push_back("last failed: " + describe_run(*past.last_failed));
  Strings counts;
  if (tally.failed > 0) counts.push_back(fmt::format("failed in {}", tally.failed));
  if (tally.flaky > 0) counts.push_back(fmt::format("passed only a retry in {}", tally.flaky));
  parts.push_back(fmt::format("{} of {}", join(counts, " and "), counted(tally.runs, "run")));
  return join(parts, "; ");
}

std::string describe_failure_places(const TestPast& past) {
  constexpr std::size_t most_nodes = 4;
  if (past.tally.failed + past.tally.flaky == 0) return {};
  std::vector<std::pair<std::string, int>> by_failures(past.nodes.begin(), past.nodes.end());
  std::ranges::stable_sort(by_failures, std::greater{}, [](const auto& node) { return node.second; });
  Strings nodes;
  for (const auto& [name, failures] : by_failures) nodes.push_back(fmt::format("{} ({})", name, failures));
  if (nodes.size() > most_nodes + 1) {
    nodes[most_nodes] = counted(nodes.size() - most_nodes, "other node");
    nodes.resize(most_nodes + 1);
  }
  Strings architectures;
  for (const auto& [arch, tally] : past.architectures) {
    if (arch.empty() && past.architectures.size() == 1) continue;
    architectures.push_back(fmt::format("{} ({} of {})", arch.empty() ? "CPU" : arch,
                                        tally.failed + tally.flaky, counted(tally.runs, "run")));
  }
  Strings parts{join(nodes, ", "), join(architectures, ", ")};
  std::erase(parts, "");
  return join(parts, "; ");
}

}  // namespace coord
