#include "coordinator/bisect/finding_text.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "common/base/ci_markers.hpp"
#include "common/model/job.hpp"

namespace coord::bisect {
namespace {

constexpr std::size_t most_listed = 8;

std::string label_of(const Subject& subject, const std::string& id) {
  return Job{.variant = subject.variant}.with_variant(id);
}

std::string score_text(const Score& score) { return fmt::format("{} of {}", score.failures, score.tries); }

std::string headline(const Subject& subject, const Finding& finding) {
  const std::string label = label_of(subject, subject.id);
  const std::string place = finding.only_on.empty() ? "" : "only on " + join(finding.only_on, " and ");
  switch (finding.cause) {
    case Cause::earlier_tests: {
      std::string text = fmt::format("{} is spoiled by {}{}:", label,
                                     finding.earlier.size() == 1
                                         ? "an earlier test"
                                         : fmt::format("{} earlier tests together", finding.earlier.size()),
                                     place.empty() ? "" : ", but " + place);
      for (const std::size_t test : finding.earlier) text += "\n  " + subject.earlier[test];
      return text;
    }
    case Cause::many_earlier_tests:
      return fmt::format(
          "{} fails after many earlier tests, and no few are enough{}. Something may pile up, such as "
          "memory.",
          label, place.empty() ? "" : ", and " + place);
    case Cause::itself:
      return fmt::format("{} fails alone{}, so no earlier test is to blame.", label,
                         place.empty() ? "" : ", but " + place);
    case Cause::chance:
      return fmt::format("{} fails at random, so no earlier test can be blamed.", label);
    case Cause::not_reached:
      return fmt::format(
          "{} could not be tried after all of its earlier tests{}", label,
          subject.left_out.empty() && !subject.obstacle.empty() ? ": " + subject.obstacle : ".");
    case Cause::not_seen:
    case Cause::not_run:
      break;
  }
  return label + " did not fail again. It may fail rarely, or need something that these tries did not have.";
}

std::string evidence(const Subject& subject, const Finding& finding) {
  std::string text = fmt::format("It failed in {} tries alone", score_text(finding.alone));
  if (!finding.earlier.empty() && finding.after_earlier.tries > 0) {
    text += fmt::format(
        ", and in {} after {}", score_text(finding.after_earlier),
        finding.cause == Cause::not_reached ? "the others" : counted(finding.earlier.size(), "earlier test"));
  }
  text += ".\n";
  std::vector<std::pair<std::string, Score>> places(finding.by_place.begin(), finding.by_place.end());
  std::ranges::stable_partition(places, [](const auto& place) { return place.second.failures > 0; });
  for (std::size_t at = 0; at < std::min(places.size(), most_listed); ++at)
    text += fmt::format("  on {}: {}\n", places[at].first, score_text(places[at].second));
  if (!subject.failure.empty()) text += fmt::format("The failure: {}\n", subject.failure);
  for (const auto& [id, failure] : subject.left_out)
    text += fmt::format("Tries were repeated without {}, since it ended their process: {}\n", id, failure);
  if (!subject.missing_place.empty() && finding.cause == Cause::not_seen)
    text += fmt::format("In its run it failed on {}, which no agent offered now.\n", subject.missing_place);
  if (finding.cause == Cause::chance)
    text +=
        "If two copies of it cannot run at once on a machine, as with a fixed port, try again with -j 1.\n";
  return text;
}

Strings showing_command(const Subject& subject, const Finding& finding) {
  const std::string file = subject.id.substr(0, subject.id.find("::")) + "::";
  const auto is_of_its_file = [&](std::size_t test) { return subject.earlier[test].starts_with(file); };
  Strings words{"coord", "repro", label_of(subject, subject.id)};
  if (finding.earlier.size() > most_listed) {
    words.emplace_back("--replay");
  } else if (std::ranges::all_of(finding.earlier, is_of_its_file)) {
    for (const std::size_t test : finding.earlier)
      words.insert(words.end(), {"--after", subject.earlier[test]});
  } else {  // Only a run lets files share a session.
    words = {"coord", "run"};
    for (const std::size_t test : finding.earlier) words.push_back(label_of(subject, subject.earlier[test]));
    words.push_back(label_of(subject, subject.id));
    return words;
  }
  words.insert(words.end(), subject.repro_options.begin(), subject.repro_options.end());
  return words;
}

}  // namespace

std::string finding_text(const Subject& subject, const Finding& finding) {
  std::string text = printable(fmt::format("{}\n{}", headline(subject, finding), evidence(subject, finding)));
  if (finding.cause == Cause::not_seen || finding.cause == Cause::not_reached) return text;
  return text + fmt::format("To see it{}:\n  {}\n", finding.only_on.empty() ? "" : ", there",
                            without_ci_markers(shell_join(showing_command(subject, finding)), "''"));
}

}  // namespace coord::bisect
