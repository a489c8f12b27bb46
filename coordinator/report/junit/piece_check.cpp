#include "coordinator/report/junit/piece_check.hpp"

#include <fmt/core.h>

namespace coord::report {
namespace {

constexpr const char* piece_property_name = "coord.piece";

/// The first two findings that `differ`, as "A and B".
template <class Findings, class Differ>
std::optional<std::string> differing(const Findings& findings, const Differ& differ) {
  for (auto one = findings.begin(); one != findings.end(); ++one) {
    for (auto other = std::next(one); other != findings.end(); ++other) {
      if (differ(one->view, other->view)) return one->report + " and " + other->report;
    }
  }
  return std::nullopt;
}

/// Where the lists differ, so may the tied tests among them, with no harm.
bool ties_differ(const PieceView& one, const PieceView& other) {
  return one.whole != other.whole || (one.tests == other.tests && one.tied != other.tied);
}

bool tests_differ(const PieceView& one, const PieceView& other) { return one.tests != other.tests; }

}  // namespace

Property piece_property(const Job& job, const PieceView& view) {
  const Piece piece = job.launch.selection.piece.value_or(Piece{});
  return {piece_property_name, fmt::format("{}/{} {} {} {}", piece.number, piece.count, job.part, view.tests,
                                           view.whole ? "all" : view.tied)};
}

void PieceCheck::add(const junit::Report& report, const std::string& file) {
  for (const junit::Suite& suite : report.suites) {
    for (const Property& property : suite.properties) {
      const Strings words = property.name == piece_property_name ? split(property.value, ' ') : Strings{};
      if (words.size() == 4)
        findings_[{suite.name, words[1]}].push_back({{words[2], words[3], words[3] == "all"}, file});
    }
  }
}

Strings PieceCheck::problems() const {
  Strings problems;
  for (const auto& [job, findings] : findings_) {
    if (const auto reports = differing(findings, ties_differ)) {
      problems.push_back(
          fmt::format("{} found different tests of {} to be tied, so some may be missing or doubled. Set "
                      "`split = false` for "
                      "that file, and run the shards again",
                      *reports, job.first));
    }
  }
  return problems;
}

Strings PieceCheck::warnings() const {
  Strings warnings;
  for (const auto& [job, findings] : findings_) {
    if (const auto reports = differing(findings, tests_differ)) {
      warnings.push_back(
          fmt::format("{} collected different tests of {}. One that only some shards have runs only if it "
                      "falls to one of those",
                      *reports, job.first));
    }
  }
  return warnings;
}

}  // namespace coord::report
